// node openai.mjs URL KEY TEXT: prints what OpenAI's own client makes of the server.
import OpenAI from "openai";

const [url, apiKey, text] = process.argv.slice(2);
const client = new OpenAI({ baseURL: `${url}/v1`, apiKey });
const request = { model: "en:de", messages: [{ role: "user", content: text }] };
const failure = (promise) => promise.catch((error) => error.constructor.name);

const whole = await client.chat.completions.create(request);
const streamed = await client.chat.completions.stream(request).finalChatCompletion();
const models = [];
for await (const model of client.models.list()) models.push(model.id);
console.log(
  JSON.stringify({
    whole: whole.choices[0].message.content,
    streamed: streamed.choices[0].message.content,
    hasPair: models.includes("en:de"),
    chat: await failure(client.chat.completions.create({ ...request, model: "gpt-4o" })),
    wrongKey: await failure(client.withOptions({ apiKey: "wrong" }).chat.completions.create(request)),
  }),
);
