// The Claude Code plugin of `infold wrap claude --via hook`. It hears results on their way into the transcript, and
// never tool calls, so it has no say in what runs. If a hook here throws, Claude Code keeps the result as it was.

const UNFOLD = "mcp__infold__unfold";
const ROWS_BACK = 100; // A result's call is among the newest rows, even in a large parallel batch.

async function tell($, request) {
  const body = JSON.stringify({ session: await $.session.id(), ...request });
  const url = await $.env.get("INFOLD_HOOK_URL");
  const answer = await $.http.fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
  if (!answer.ok) throw new Error(`infold answered ${answer.status}`);
  return JSON.parse(answer.text);
}

async function folded($, block, agentId) {
  if (block.type !== "tool_result") return block;
  const rows = await $.session.messages(agentId ? { agentId, last: ROWS_BACK } : { last: ROWS_BACK });
  const call = rows.flatMap((row) => row.toolUses).findLast((use) => use.tool_use_id === block.tool_use_id);
  if (!call) return block; // Without its call, nothing says whether a result must stay exact.
  // A subagent may have fewer tools than the session, and a plugin cannot see which.
  const can_unfold = !agentId && (await $.tool.list()).some((tool) => tool.name === UNFOLD);
  const parts = typeof block.content === "string" ? [{ type: "text", text: block.content }] : (block.content ?? []);
  const texts = parts.filter((part) => part.type === "text").map((part) => part.text);
  const words = rows.findLast((row) => row.role === "user" && row.text)?.text;
  const { tool_use_id: id, tool, input } = call;
  const { views } = await tell($, { id, tool, input, texts, words, can_unfold });
  const content = parts.map((part) => (part.type === "text" ? { ...part, text: views.shift() } : part));
  return texts.length ? { ...block, content: typeof block.content === "string" ? content[0].text : content } : block;
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    await tell($, {});
    return next(e);
  });
  on("session.append", { door: "tool-result" }, async ($, e, next) => {
    const content = [];
    for (const block of e.message.content) content.push(await folded($, block, e.agentId));
    return next({ ...e, message: { ...e.message, content } });
  });
}
