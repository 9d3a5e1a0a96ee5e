// A Claude Code mod that makes the interface speak `stream-json` to Sybra.
//
// It posts each line to the hook URL and polls there for Sybra's. Messages enter through
// `$.prompt.submit`, which touches neither the prompt box nor an open dialog.

import { HOOK_URL, STARTER } from "./run.js";

// Goes before a leading slash, which `$.prompt.submit` refuses, until the message is stored.
const SHIELD = "\u200b";
const UNASKED = "This call has not been approved.";

const waiting = []; // Sybra's messages that have yet to be submitted
const questions = new Map(); // how to answer each open question, by its call
let current; // the message that has been submitted
let turn; // the id of the main conversation's running turn
let turnsEnded = 0;
let failure; // why the running turn's request failed
let hasInput = false;
let hasStarted = false;
let isDelivering = true; // until the first message is done with
let partial = "";
let told = Promise.resolve();
let wake = () => {};

export function register(on) {
  on("session.start", async ($, e, next) => {
    await tell($, { type: "up" });
    await announce($, await $.session.id());
    while (!hasInput) await poll($);
    void listen($);
    return next(e);
  });

  on("classic.SessionStart", async ($, e, next) => {
    await announce($, e.session_id);
    return next(e);
  });

  on("session.state", ($, e, next) => {
    wake();
    return next(e);
  });

  on("prompt.submit", async ($, e, next) => {
    if (!hasStarted && e.text === STARTER) {
      hasStarted = true;
      return start($, () => next(e));
    }
    if (e.origin.kind === "composer") await tell($, { type: "typed", text: e.text });
    return next(e);
  });

  on("turn.start", async ($, e, next) => {
    if (e.agentId) return next(e);
    turn = e.turnId;
    await announce($, await $.session.id());
    await tell($, { type: "working" });
    if (current?.isCancelled) abort($);
    return next(e);
  });

  on("session.append", async ($, e, next) => {
    if (e.door === "prompt" && current && (current.isDisguised || e.origin.name === "sybra")) {
      await tell($, lifecycle(current, "started"));
      return next(undisguised(e));
    }
    // A failed request is stored as a response too, under no role.
    if (e.message.role && (e.door === "response" || e.door === "tool-result")) {
      await tell($, { type: e.message.type, message: e.message, parent_tool_use_id: e.agentId });
    } else if (e.message.name === "compact_boundary") {
      await tell($, { type: "system", subtype: "compact_boundary" });
    }
    return next(e);
  });

  on("classic.StopFailure", ($, e, next) => {
    if (!e.agent_id) failure = e;
    return next(e);
  });

  on("turn.complete", async ($, e, next) => {
    if (e.agentId) return next(e);
    await (e.reason === "error" ? reportFailure($) : tell($, result(e.answer, e.reason)));
    turn = failure = undefined;
    turnsEnded += 1;
    wake();
    return next(e);
  });

  on("tool.call", { tool: "AskUserQuestion" }, ($, e, next) => {
    const answered = new Promise((resolve) => questions.set(e.tool_use_id, resolve));
    return Promise.race([next(e), answered]).finally(() => questions.delete(e.tool_use_id));
  });

  on("tool.check", async ($, e, next) => {
    const verdict = await next(e);
    if (verdict.decision !== "ask" || !e.tool_use_id) return verdict;
    const { isAllowed } = await post($, { type: "checking", id: e.tool_use_id, input: e.input });
    return isAllowed ? { decision: "allow" } : verdict;
  });

  on("tool.run", async ($, e, next) => {
    const reply = await post($, { type: "running", id: e.tool_use_id, answers: e.answers });
    return reply.isAllowed ? next(e) : { deny: reply.refusal ?? UNASKED };
  }).catch(($, e, next) => (next.called ? next(e) : { deny: UNASKED }));
}

async function post($, line) {
  const request = { method: "POST", body: JSON.stringify(line, wellFormed), timeoutMs: 600_000 };
  return JSON.parse((await $.http.fetch(HOOK_URL, request)).text);
}

function wellFormed(_, value) {
  return typeof value === "string" ? value.toWellFormed() : value;
}

// Posts a line after those before it. One that is too large is lost, and stops nothing.
function tell($, line) {
  told = told.then(() => post($, line)).catch(() => {});
  return told;
}

async function announce($, session_id) {
  const [model, { version }] = [await $.session.model(), await $.session.version()];
  await tell($, { type: "system", subtype: "init", session_id, model, claude_code_version: version });
}

async function listen($) {
  for (;;) await poll($);
}

async function poll($) {
  const chunk = await post($, { type: "poll" }).catch(() => $.clock.sleep(1000).then(() => ""));
  const lines = (partial + chunk).split("\n");
  partial = lines.pop();
  for (const line of lines) await obey($, JSON.parse(line));
}

async function obey($, line) {
  hasInput ||= line.type === "user" || line.type === "interrupt";
  if (line.type === "user") {
    waiting.push(line);
    void deliver($);
  } else if (line.type === "answer") {
    questions.get(line.id)?.({ result: line.result });
  } else if (line.type === "interrupt") {
    for (const message of waiting.splice(0)) await tell($, lifecycle(message, "cancelled"));
    if (current) current.isCancelled = true;
    abort($);
  } else if (line.request_id === "initialize") {
    const listed = await $.command.list();
    const commands = listed.map(({ name, source }) => ({ name, builtin: source === "builtin" }));
    const response = { request_id: line.request_id, response: { commands } };
    await tell($, { type: "control_response", response });
  }
}

function abort($) {
  if (turn) $.turn.abort({ turnId: turn }).catch(() => {});
}

// Submits messages one at a time, each to an idle session, where it counts as the person's own words.
async function deliver($) {
  if (isDelivering) return;
  isDelivering = true;
  await rested($);
  while ((current = waiting.shift())) await follow($, submit($, current));
  isDelivering = false;
}

// Makes the prompt that Claude Code was started with stand for the first message, unless that is a
// command.
function start($, submitStarter) {
  current = waiting[0]?.client_composed ? waiting.shift() : undefined;
  if (current) current.isDisguised = true;
  const entering = current ? submitStarter() : { drop: "Sybra has started the session." };
  void (current ? follow($, entering) : clearStarter($).catch(() => {})).then(() => {
    isDelivering = false;
    return deliver($);
  });
  return entering;
}

// A prompt that is dropped goes back to the prompt box.
async function clearStarter($) {
  for (let tries = 0; tries < 40; tries++) {
    if ((await $.prompt.read()).text === STARTER) return $.prompt.fill({ text: "" });
    await $.clock.sleep(50);
  }
}

// Waits until the current message is done with, and sees that it has a result.
async function follow($, entering) {
  const before = turnsEnded;
  const refusal = await entering.then((entered) => entered.drop, String);
  await rested($);
  if (turnsEnded === before) {
    await tell($, lifecycle(current, "started"));
    await tell($, refusal ? result(refusal, "error") : result("", "answer"));
  } else if (current.isDisguised) {
    await tell($, { type: "notice", text: "claude did not get the last message as it was sent" });
  }
  await tell($, lifecycle(current, "cancelled"));
}

async function submit($, message) {
  const text = message.message.content;
  if (!message.client_composed) {
    const [, command, args] = text.match(/^\/(\S+)\s?(.*)$/s);
    return $.command.run({ command, args });
  }
  message.isDisguised = text.trimStart().startsWith("/");
  return $.prompt.submit({ text: message.isDisguised ? SHIELD + text : text, asUser: true });
}

function undisguised(row) {
  if (!current.isDisguised) return row;
  current.isDisguised = false;
  const content = [{ type: "text", text: current.message.content }];
  return { ...row, message: { ...row.message, content } };
}

async function rested($) {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    const { state } = await $.session.info();
    if (!turn && (state?.status ?? "idle") === "idle") return;
    await woken;
  }
}

async function reportFailure($) {
  // The cause is raised beside the end of the turn, not before it.
  for (let tries = 0; !failure && tries < 40; tries++) await $.clock.sleep(50);
  const full = (await $.session.usage()).rateLimits.filter((window) => window.percentUsed >= 100);
  const resetsAt = Math.max(0, ...full.map((window) => Date.parse(window.resetsAt) || 0));
  if (resetsAt) {
    const rate_limit_info = { status: "rejected", resetsAt: Math.ceil(resetsAt / 1000) };
    await tell($, { type: "rate_limit_event", rate_limit_info });
  }
  await tell($, { type: "assistant", error: failure?.error });
  await tell($, result(failure?.last_assistant_message ?? "a model request failed", "error"));
}

function lifecycle(message, state) {
  return { type: "command_lifecycle", command_uuid: message.uuid, state };
}

function result(text, terminal_reason) {
  const is_error = terminal_reason !== "answer";
  return { type: "result", result: text, is_error, terminal_reason, user_message_uuids: [] };
}
