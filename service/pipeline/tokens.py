"""From the model's tokens to text, where some are unknown or incomplete."""

from collections.abc import Iterable

from dragoman.model.tokenizer import Tokenizer


def words_without_initial(tokenizer: Tokenizer, tokens: list[int]) -> list[tuple[int, int]]:
    """Each word that starts with an unknown token: that token's index, and the word's end."""
    found = []
    if tokenizer.target_unknown in tokens:
        pieces = ["", *map(tokenizer.piece, tokens), "▁"]
        for index, token in enumerate(tokens):
            if token == tokenizer.target_unknown and pieces[index] == "▁":
                # The next word is taken too when the letter is a word of its own, as in "À Paris".
                later = range(index + 2, len(tokens))
                end = next((i for i in later if pieces[i + 1].startswith("▁")), len(tokens))
                found.append((index, end))
    return found


def respell(tokenizer: Tokenizer, tokens: list[int]) -> list[int]:
    """The same text in the tokens that the model would have learnt it in."""
    text = tokenizer.decode(tokens)
    usual = tokenizer.encode_target(text)
    return usual if len(usual) <= len(tokens) and tokenizer.decode(usual) == text else tokens


def decode(tokenizer: Tokenizer, tokens: list[int], capitals: Iterable[int]) -> str:
    """`capitals` are the indices of tokens that are small letters in place of capitals."""
    text = tokenizer.decode(tokens)
    for index in capitals:
        end = len(tokenizer.decode(tokens[: index + 1]))
        text = text[: end - 1] + text[end - 1].upper() + text[end:]
    return text


def settled_text(tokenizer: Tokenizer, tokens: list[int]) -> str:
    """The start of the text that neither further tokens nor a repair can change."""
    if tokenizer.target_unknown in tokens:
        tokens = tokens[: tokens.index(tokenizer.target_unknown)]
    # Byte tokens decode to U+FFFD until their character is complete.
    return tokenizer.decode(tokens).rstrip("\ufffd").rstrip()
