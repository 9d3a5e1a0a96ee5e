// Draws the feed. Agents and issues write most of this text, so it is only ever set as text.

const $ = (selector, within = document) => within.querySelector(selector);
const copy = (template) => $(template).content.firstElementChild.cloneNode(true);

// Characters that could hide or reorder part of a command are spelt out.
function write(element, text) {
  const spelt = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  element.textContent = text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, spelt);
}

async function api(path, body) {
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${sessionStorage.token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const complain = (error) => write($("#error"), error.message);

function onSubmit(form, act) {
  form.onsubmit = (event) => {
    event.preventDefault();
    write($("#error"), "");
    act(Object.fromEntries(new FormData(form)), event.submitter.value).catch(complain);
  };
}

const cards = new Map();

function cardOf(session) {
  if (!cards.has(session)) {
    cards.set(session, { element: copy("#card"), seq: 0, requests: new Map() });
    $("main").prepend(cards.get(session).element);
  }
  return cards.get(session);
}

function showJob([session, { issue, title, outcome }]) {
  const { element } = cardOf(session);
  element.hidden = false;
  write($("h2", element), `#${issue} ${title}`);
  write($(".outcome", element), outcome?.Ok ? `Opened ${outcome.Ok}` : (outcome?.Err ?? ""));
  $(".outcome", element).classList.toggle("failed", Boolean(outcome?.Err));
}

function showRequest(card, { id, summary, risk, reason }) {
  const form = copy("#request");
  write($("pre", form), summary);
  write($(".why", form), `${risk}: ${reason}`);
  onSubmit(form, ({ reason }, choice) => api(`requests/${id}`, { approve: choice === "approve", reason }));
  card.requests.set(id, form);
  $(".requests", card.element).append(form);
}

function showEvent(event) {
  const card = cardOf(event.session);
  if (event.seq <= card.seq) return;
  card.seq = event.seq;
  const log = (text) => {
    const [list, line] = [$("ol", card.element), document.createElement("li")];
    write(line, text.slice(0, 2000));
    line.className = event.type;
    list.append(line);
    list.scrollTop = list.scrollHeight;
  };
  switch (event.type) {
    case "status": return write($(".status", card.element), event.status.replace("_", " "));
    case "usage": return write($(".cost", card.element), `$${event.cost_usd.toFixed(2)}`);
    case "request": return showRequest(card, event.request);
    case "answered": return card.requests.get(event.request)?.remove();
    case "user": case "assistant": return log(event.text);
    case "tool_use": return log(`${event.tool}: ${event.action.command ?? JSON.stringify(event.input)}`);
    case "tool_result": return log(event.output);
    case "denied": return log(`${event.summary}: ${event.reason}`);
    case "notice": return log(event.message);
  }
}

async function follow() {
  const feed = (await api("feed")).body.pipeThrough(new TextDecoderStream()).getReader();
  [$("#login").hidden, $("#issue").hidden] = [true, false];
  const next = () => feed.read().catch(() => ({ done: true }));
  for (let rest = "", chunk; !(chunk = await next()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const { jobs, event } of lines.map((line) => JSON.parse(line))) {
      if (jobs) Object.entries(jobs).forEach(showJob);
      else showEvent(event);
    }
  }
  throw new Error("The bot has gone away. Reload once it is back.");
}

onSubmit($("#login"), () => {
  sessionStorage.token = $("#token").value.trim();
  $("#login").reset();
  return follow();
});
onSubmit($("#issue"), async (issue) => {
  await api("issues", { ...issue, number: Number(issue.number) });
  $("#issue").reset();
});
if (sessionStorage.token) follow().catch(complain);
