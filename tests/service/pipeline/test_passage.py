"""A passage's sentences, under each way of splitting."""

from tests.support.text import SHORT, first


def test_each_way_of_splitting_gives_the_model_its_own_inputs(server):
    def inputs(text, split):
        return len(first(server, text, split=split, alignment=True, **SHORT)["alignment"])

    text = "Baba dibo. Fulo\nbaba. Dibo.\n\nBaba."
    assert [inputs(text, split) for split in ("sentences", "paragraphs", "lines")] == [5, 4, 3]


def test_the_model_gets_a_quoted_mail_as_it_would_one_line(server):
    texts = ["> We should\n> meet on Mon\xad\n> day.", "We should meet on Monday."]
    reply = server.translate(texts, split="paragraphs", beam_size=1, max_new_tokens=6)
    quoted, plain = (one["text"] for one in reply["translations"])
    assert quoted == f"> {plain}"
