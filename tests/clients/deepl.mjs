// node deepl.mjs URL KEY TEXT: prints what DeepL's own client makes of the server.
import { DeepLClient } from "deepl-node";

const [serverUrl, key, text] = process.argv.slice(2);
const client = new DeepLClient(key, { serverUrl });
const result = await client.translateText(text, null, "de");
const tags = { tagHandling: "xml", ignoreTags: ["w", "x"] };
const tagged = await client.translateText(["Baba <x>dibo</x>."], "en", "de", tags);
const codes = (languages) => languages.map(({ code }) => code);
console.log(
  JSON.stringify({
    text: result.text,
    detected: result.detectedSourceLang,
    tagKept: tagged[0].text.includes("<x>dibo</x>"),
    sources: codes(await client.getSourceLanguages()),
    targets: codes(await client.getTargetLanguages()),
    limitReached: (await client.getUsage()).anyLimitReached(),
    wrongKey: await new DeepLClient("wrong", { serverUrl }).getUsage().catch((error) => error.constructor.name),
  }),
);
