// The peer's side of `--host`: starts COUNT sessions with the Claude Agent SDK, and takes their events.
// Prints the last result, or once every agent is waiting, this process's status.
import { readFileSync } from "node:fs";
import { query } from "@anthropic-ai/claude-agent-sdk";

const [agent, prompt, count] = process.argv.slice(2);

async function* input() {
  yield { type: "user", message: { role: "user", content: prompt }, parent_tool_use_id: null };
  await new Promise(() => {});
}

const canUseTool = async (_name, updatedInput) => ({ behavior: "allow", updatedInput });
const sessions = [];
let report;
while (sessions.length < Number(count)) {
  const session = query({ prompt: input(), options: { pathToClaudeCodeExecutable: agent, canUseTool } });
  sessions.push(session);
  for (;;) {
    const { value } = await session.next();
    if (value.type === "result") report = value.result;
    if (value.type === "result" || prompt === "wait") break;
  }
}
process.stdout.write(report ?? readFileSync("/proc/self/status"), () => process.exit());
