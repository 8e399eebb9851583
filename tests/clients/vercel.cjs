// An agent on the Vercel AI SDK, with only its base URL changed. Usage: node vercel.cjs API URL STREAM STATE_FILE
// It takes one turn, keeps its messages in the file, and prints a line as soon as it has any text.
const fs = require("node:fs");
const { generateText, streamText, stepCountIs, tool } = require("ai");
const { z } = require("zod");

const [api, baseURL, stream, stateFile] = process.argv.slice(2);
const options = { baseURL, apiKey: "dummy" };
const models = {
  messages: () => require("@ai-sdk/anthropic").createAnthropic(options)("claude-opus-5-6"),
  chat: () => require("@ai-sdk/openai").createOpenAI(options).chat("gpt-5.5"),
  responses: () => require("@ai-sdk/openai").createOpenAI(options).responses("gpt-5.5"),
  gemini: () => require("@ai-sdk/google").createGoogleGenerativeAI(options)("gemini-3-pro-preview"),
};

async function main() {
  const state = JSON.parse(fs.readFileSync(stateFile));
  const messages = [...state.messages, { role: "user", content: "What failed?" }];
  const query = tool({ description: "Lists things.", inputSchema: z.object({}), execute: async () => state.result });
  const request = { model: models[api](), messages, tools: { query }, stopWhen: stepCountIs(5), maxRetries: 0 };
  const result = stream === "streamed" ? streamText(request) : await generateText(request);
  for await (const text of result.textStream ?? [result.text]) {
    console.log(text);
  }
  const steps = await result.steps;
  state.calls = steps.flatMap((step) => step.toolCalls.map((call) => call.toolName));
  state.text = await result.text;
  state.messages = [...messages, ...(await result.response).messages];
  fs.writeFileSync(stateFile, JSON.stringify(state));
}

main();
