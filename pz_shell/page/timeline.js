// The latest run: its verdict, and a bar for each node.

class Timeline {
  constructor(choose) {
    this.steps = [];
    const { run } = data;
    if (!run) {
      show(byId("verdict"), html("span", { class: "muted" }, "no run"));
      return;
    }
    const started = Date.parse(run.startedAt);
    const when = Number.isNaN(started) ? "" : `${new Date(started).toISOString().slice(0, 16).replace("T", " ")} UTC`;
    show(byId("verdict"), html("span", { class: "muted" }, `${when} `), html("span", { class: `tag status ${run.status}` }, words(run.status)));

    const took = Date.parse(run.finishedAt) - started;
    const tally = [["success", "succeeded"], ["failed", "failed"], ["skipped", "skipped"]]
      .map(([status, word]) => [run.nodes.filter((each) => each.status === status).length, word])
      .filter(([number]) => number)
      .map((pair) => pair.join(" "));
    const notes = [tally.join(", "), took >= 0 && duration(took), run.runId].filter(Boolean).join(" · ");
    show(byId("run").firstChild, html("b", {}, "Latest run"), html("span", { class: "muted" }, ` · ${notes}`));
    Object.assign(byId("run"), { hidden: false, open: true });
    this.draw(run.nodes.toSorted((a, b) => (a.startMs ?? 1e15) - (b.startMs ?? 1e15)), choose);
  }

  /** The axis begins with the first node. A run that did not record starts has all its bars begin there. */
  draw(order, choose) {
    const first = order[0]?.startMs ?? 0;
    const start = (outcome) => (outcome.startMs ?? first) - first;
    const end = order.reduce((most, outcome) => Math.max(most, start(outcome) + outcome.durationMs), 40);
    const unit = 10 ** Math.floor(Math.log10(end / 4));
    const span = 4 * unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((round) => 4 * unit * round >= end);
    for (const outcome of order) {
      const node = nodes.get(outcome.name) ?? owners.get(outcome.name);
      const check = node.checks.find((each) => each.name === outcome.name);
      const ran = outcome.status !== "skipped";
      const bar = html("span", { class: "bar" });
      Object.assign(bar.style, { left: `${(100 * start(outcome)) / span}%`, width: `${(100 * outcome.durationMs) / span}%` });
      const kind = `step ${check ? "check" : node.kind} ${outcome.status}`;
      const element = html(
        "button",
        { class: kind, type: "button", title: outcome.name, tabindex: this.steps.length ? -1 : 0, click: () => choose(node) },
        html("span", { class: "dot cut" }, check ? `${node.label}: ${check.type}` : node.label),
        mark(ownStatus(outcome.name)),
        html("span", { class: "track" }, ran && bar),
        html("span", {}, rowsOf(outcome.name)),
        html("span", {}, ran && duration(outcome.durationMs)),
      );
      this.steps.push({ node, element });
    }
    const ticks = [0, 1, 2, 3].map((quarter) => html("span", { class: "cut" }, duration((span * quarter) / 4)));
    const axis = html("div", { class: "step axis", "aria-hidden": true }, html("i", {}), html("i", {}), html("span", { class: "track" }, ticks));
    show(byId("timeline"), axis, this.steps.map((step) => step.element));
    byId("timeline").addEventListener("keydown", (event) => {
      const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
      if (!next || next === axis) return;
      event.preventDefault();
      [event.target.tabIndex, next.tabIndex] = [-1, 0];
      next.focus();
    });
  }

  highlight(chosen) {
    for (const { node, element } of this.steps) element.classList.toggle("chosen", node === chosen);
    const own = this.steps.find((step) => step.node === chosen)?.element;
    const list = byId("timeline");
    if (own && !list.contains(document.activeElement)) list.scrollTop = own.offsetTop - list.offsetTop - 5 * own.offsetHeight;
  }
}
