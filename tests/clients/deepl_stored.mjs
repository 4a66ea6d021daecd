// node deepl_stored.mjs URL KEY FOLDER: glossaries and a document, through DeepL's own client.
import { readFile, writeFile } from "node:fs/promises";
import { DeepLClient, GlossaryEntries } from "deepl-node";

const [serverUrl, key, folder] = process.argv.slice(2);
const client = new DeepLClient(key, { serverUrl });
const terms = (entries) => new GlossaryEntries({ entries });
const pair = (entries) => ({ sourceLangCode: "en", targetLangCode: "de", entries: terms(entries) });
const translated = async (text, glossary) => (await client.translateText(text, "en", "de", { glossary })).text;
const refusal = (promise) => promise.catch((error) => error.constructor.name);
const found = {};

const plain = await client.createGlossary("Größen", "en", "de", terms({ dibo: "Zug & Bahn" }));
found.plain = [plain.name, plain.ready, plain.entryCount, await translated("dibo", plain)];
found.entries = (await client.getGlossaryEntries(plain)).entries();
found.isListed = (await client.listGlossaries()).some(({ glossaryId }) => glossaryId === plain.glossaryId);
found.hasPair = (await client.getGlossaryLanguagePairs()).some((p) => p.sourceLang === "en" && p.targetLang === "de");

const several = await client.createMultilingualGlossary("a", [pair({ fulo: "Haus" })]);
await client.updateMultilingualGlossaryDictionary(several, pair({ baba: "Baum" }));
found.merged = (await client.getMultilingualGlossaryDictionaryEntries(several, "en", "de")).entries.entries();
await client.replaceMultilingualGlossaryDictionary(several, pair({ fulo: "Hof" }));
found.replaced = await translated("fulo", several);
found.renamed = (await client.updateMultilingualGlossaryName(several, "b")).name;
await client.deleteMultilingualGlossaryDictionary(several, "en", "de");
found.pairsLeft = (await client.getMultilingualGlossary(several)).dictionaries.length;
await client.deleteMultilingualGlossary(several);

await writeFile(`${folder}/in.html`, "<p>dibo</p>");
const status = await client.translateDocument(`${folder}/in.html`, `${folder}/out.html`, "en", "de", { glossary: plain });
found.document = [status.billedCharacters, await readFile(`${folder}/out.html`, "utf8")];

await client.deleteGlossary(plain);
found.deleted = await refusal(client.getGlossary(plain.glossaryId));
console.log(JSON.stringify(found));
