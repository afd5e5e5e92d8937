// Draws what `nimbus status -o json` gives. Everything from the cluster is added as a text node.

const refreshMilliseconds = 2000;
const staleMilliseconds = 3 * refreshMilliseconds;
const form = document.getElementById("trace");
const fate = document.getElementById("fate");
const dialog = document.querySelector("dialog");
const opened = document.getElementById("opened");

const started = new Date();
let updated = null;
let failure = "";
let isWaiting = false;
let latestTrace = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const note = (text) => element("p", "note", text);
const count = (items, noun) => `${items.length} ${noun}${items.length === 1 ? "" : "s"}`;
const pathOf = (item) => `${item.namespace}/${item.name}`;
const toneIf = (isWell, item) => (isWell ? "good" : item.inProgress ? "busy" : "bad");
const readiness = (item) => element("span", toneIf(item.ready, item), item.reason);
const localTime = (time) => new Date(time).toLocaleString();
const naturally = new Intl.Collator("en", { numeric: true }).compare;

function table(headings, rows) {
  const cell = (content, column) => {
    const made = element("td", "", element("div", "", content));
    made.dataset.heading = headings[column];
    return made;
  };
  return element("table", "", element("tr", "", ...headings.map((text) => element("th", "", text))),
    ...rows.map((cells) => element("tr", "", ...cells.map(cell))));
}

const tableOr = (absence, headings, rows) => [rows.length ? table(headings, rows) : note(absence)];

// What has not changed is left alone, so that a selection in it lasts.
function show(place, ...children) {
  const fresh = place.cloneNode();
  fresh.append(...children);
  if (!fresh.isEqualNode(place)) place.replaceChildren(...fresh.childNodes);
}

function causes(items) {
  return table(["Kind", "Name", "Reason", "Cause"], items.map((item) =>
    [item.kind, item.name, element("span", toneIf(false, item), item.reason), item.message]));
}

function problems(status) {
  const checks = status.checks.map((check) =>
    ({ ...check, kind: "Check", name: `${check.machine}: ${check.name}` }));
  const items = [...checks, ...status.problems].filter((item) => !item.inProgress);
  return [items.length ? causes(items) : element("p", "good", "Nothing is wrong.")];
}

function progress(status) {
  const items = status.problems.filter((item) => item.inProgress);
  return items.length ? [causes(items)] : [];
}

function toneOf(machine) {
  return machine.ready && machine.state === "ready" ? "spare" : toneIf(machine.ready, machine);
}

function tile(machine) {
  const holder = [machine.tenant, machine.pool].filter(Boolean).join(" / ");
  const fault = toneOf(machine) === "bad" ? [element("strong", "", machine.reason)] : [];
  const made = element("button", `machine ${toneOf(machine)}`, element("b", "", machine.name),
    element("span", "", machine.state || "new"), ...fault, element("small", "", holder || "no tenant"));
  made.value = machine.name;
  return made;
}

function details({ machines: [machine], checks, events }) {
  if (!machine) return [note("It is not among the Machines that you may see.")];
  const facts = Object.entries({
    "State": `${machine.state || "new"}${machine.since && `, since ${localTime(machine.since)}`}`,
    "Cause": machine.cause,
    "Not ready": !machine.ready && `${machine.reason}: ${machine.message}`,
    "Waits for": machine.waitsFor,
    "Pool": machine.pool && `${machine.tenant}/${machine.cluster}/${machine.pool}`,
    "In place of": machine.replaces,
    "Left pool": machine.formerPool && `${machine.formerPool}, at ${localTime(machine.leftPool)}`,
    "Replaced by": machine.formerPool && (machine.replacedBy || "nothing so far"),
  }).filter(([, value]) => value);
  const result = ({ passes, reason, ...check }) =>
    element("span", toneIf(passes, check), `${{ true: "Passes", false: "Fails" }[passes] ?? "Unknown"}: ${reason}`);
  return [...facts.map(([name, value]) => element("p", "", element("b", "", `${name}: `), value)),
    element("h3", "", "Checks"),
    ...tableOr("It has no checks.", ["Check", "Result", "Detail"],
      checks.map((check) => [check.name, result(check), check.message])),
    element("h3", "", "History"),
    ...tableOr("There are no recent events that you may see.", ["When", "Of", "What", "Why"],
      events.toReversed().map((event) => [localTime(event.time), event.kind, event.reason, event.message]))];
}

function racks({ machines }) {
  if (!machines.length) return [note("There are no Machines that you may see.")];
  const byRack = Map.groupBy(machines.toSorted((a, b) => naturally(a.name, b.name)),
    (machine) => `${machine.zone.toUpperCase()}, ${machine.rack ? `rack ${machine.rack}` : "in no rack"}`);
  return [...byRack.keys()].sort(naturally).flatMap((rack) => {
    const states = [...Map.groupBy(byRack.get(rack), (machine) => machine.state || "new")];
    const tally = states.map(([state, members]) => `${members.length} ${state}`).join(", ");
    return [element("h3", "", rack, element("small", "", tally)),
      element("div", "rack", ...byRack.get(rack).map(tile))];
  });
}

function poolRow(pool) {
  const bar = Object.assign(element("progress", ""), { max: pool.target || 1, value: pool.current });
  const tone = pool.current === pool.target ? "good" : "busy";
  return [`${pool.namespace}/${pool.cluster}/${pool.name}`, pool.type,
    element("span", tone, bar, `${pool.current} of ${pool.target}`), pool.queued, readiness(pool)];
}

function pools(status) {
  return tableOr("There are no Node Pools.", ["Pool", "Type", "Nodes", "Queued", "State"],
    status.pools.map(poolRow));
}

// A tenant is shown only its own partitions.
function fabrics(status) {
  const tables = [
    [["Fabric", "Manager", "Machines", "Switches", "State"], status.fabrics.map((fabric) =>
      [fabric.name, fabric.manager, fabric.machines, fabric.switches, readiness(fabric)])],
    [["Partition", "Fabric", "VPC", "Machines"], status.partitions.map((partition) =>
      [partition.pkey, partition.fabric, `${partition.namespace}/${partition.vpc}`, partition.machines ?? ""])],
    [["Leafgroup", "Fabric and superpod", "Type", "Free"], status.leafgroups.map((group) =>
      [group.leafgroup, `${group.fabric} / ${group.superpod}`, group.type, `${group.free} of ${group.machines}`])],
  ].filter(([, rows]) => rows.length);
  return tables.length ? tables.map((one) => table(...one)) : [note("There are no fabrics or partitions.")];
}

function vpcs(status) {
  if (!status.vpcs.length) return [note("There are no VPCs.")];
  const byVpc = Map.groupBy(status.attachments, (member) => `${member.namespace}/${member.vpc}`);
  return status.vpcs.flatMap((vpc) => {
    const rows = (byVpc.get(pathOf(vpc)) ?? []).map((member) =>
      [member.machine, member.interface, readiness(member), member.addresses.join(", ")]);
    const facts = [`VNI ${vpc.vni ?? "pending"}`, count(rows, "member"), `encryption ${vpc.encryption}`];
    const heading = element("h3", "", pathOf(vpc), element("small", "", facts.join(" · ")));
    return rows.length ? [heading, table(["Machine", "Port", "State", "Addresses"], rows)] : [heading];
  });
}

function policies(status) {
  return tableOr("There are no policies.", ["Policy", "VPC", "Priority", "Rules", "Selects", "State"],
    status.firewallPolicies.map((policy) =>
      [pathOf(policy), policy.vpc, policy.priority, policy.rules, policy.attachments, readiness(policy)]));
}

function balancers(status) {
  return tableOr("There are no load balancers.", ["Cluster", "Service", "Scope", "Address"],
    status.loadBalancers.map((one) => [`${one.namespace}/${one.cluster}`, one.service, one.scope, one.address]));
}

function addresses(status) {
  return tableOr("There are no PublicIPs.", ["Name", "Attachment", "State", "Address"],
    status.publicIPs.map((ip) => [pathOf(ip), ip.attachment, readiness(ip), ip.address ?? ""]));
}

// A source that has gone is never swapped for another.
function drawSources({ attachments }) {
  const chosen = form.source.value;
  const sources = attachments.map(pathOf);
  show(form.source, new Option("Choose one", ""), ...sources.map((source) => new Option(source)));
  form.source.value = sources.includes(chosen) ? chosen : "";
  if (form.source.value === chosen) return;
  latestTrace = null;
  show(fate, note(`${chosen} has gone. Choose another source.`));
}

function draw(status) {
  for (const part of [problems, progress, racks, pools, fabrics, vpcs, policies, balancers, addresses])
    show(document.getElementById(part.name), ...part(status));
  show(document.getElementById("summary"),
    [count(status.machines, "Machine"), count(status.vpcs, "VPC"), count(status.pools, "pool")].join(" · "));
  drawSources(status);
}

async function call(path, options) {
  const reply = await fetch(path, options).catch(() => {
    throw new Error("The nimbus dashboard command does not answer.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// This goes by the clock, since a server that hangs gives no error for a long time.
function drawFreshness() {
  const isStale = Boolean(failure) || Date.now() - (updated ?? started) > staleMilliseconds;
  const age = updated ? `Last updated at ${updated.toLocaleTimeString()}.` : "Nothing has been loaded yet.";
  const cause = failure || (isWaiting ? "The management cluster is not answering." : "");
  const warning = `Out of date. ${age} ${cause}`;
  document.body.classList.toggle("stale", isStale);
  show(document.getElementById("freshness"), isStale ? warning : updated ? "Live" : "Loading");
  if (isStale && document.querySelector("#problems > .good"))
    show(document.getElementById("problems"), note("Not known while the page is out of date."));
}

async function drawMachine() {
  const name = opened.textContent;
  const shown = await call(`machines/${encodeURIComponent(name)}`)
    .then(details, (problem) => [element("p", "bad", problem.message)]);
  if (opened.textContent === name) show(document.getElementById("machine"), ...shown);
}

function openMachine(event) {
  const clicked = event.target.closest(".machine");
  if (!clicked) return;
  show(opened, clicked.value);
  show(document.getElementById("machine"), note("Loading"));
  dialog.showModal();
  drawMachine();
}

async function refresh() {
  if (!document.hidden) {
    isWaiting = true;
    try {
      const [status] = await Promise.all([call("status"), dialog.open && drawMachine()]);
      draw(status);
      [updated, failure] = [new Date(), ""];
    } catch (problem) {
      failure = problem.message;
    }
    isWaiting = false;
    drawFreshness();
  }
  setTimeout(refresh, refreshMilliseconds);
}

async function trace(event) {
  event.preventDefault();
  const [namespace, attachment] = form.source.value.split("/");
  const packet = { namespace, attachment, to: form.to.value.trim(), protocol: form.protocol.value, port: form.port.value };
  const port = packet.protocol === "ICMP" ? "" : ` port ${packet.port}`;
  const caption = element("p", "",
    `${packet.protocol} from ${form.source.value} to ${packet.to}${port}, at ${new Date().toLocaleTimeString()}`);
  latestTrace = packet;
  show(fate, caption, note("Tracing"));
  const result = await call("trace", { method: "POST", body: JSON.stringify(packet) }).then(
    ({ verdict, steps }) => [element("p", `verdict ${verdict === "delivered" ? "good" : "bad"}`, verdict),
      table(["At", "Stage", "What happens"], steps.map((step) => [step.at, step.stage, step.message]))],
    (problem) => [element("p", "verdict bad", problem.message)]);
  if (latestTrace === packet) show(fate, caption.cloneNode(true), ...result);
}

function enablePort() {
  form.port.disabled = form.protocol.value === "ICMP";
}

form.protocol.addEventListener("change", enablePort);
addEventListener("pageshow", enablePort);
form.addEventListener("submit", trace);
document.getElementById("racks").addEventListener("click", openMachine);
document.getElementById("close").addEventListener("click", () => dialog.close());
setInterval(drawFreshness, refreshMilliseconds / 4);
refresh();
