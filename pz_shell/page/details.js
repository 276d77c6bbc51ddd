// The side panel: the chosen node, or with none the project.

const KEYWORDS = new Set(
  `all and anti as asc asof between by case cast cross desc distinct else end except exclude exists false filter from full
  group having in inner intersect interval is join lateral left like limit natural not null offset on or order outer over
  partition pivot qualify recursive rename replace right select semi then true union unpivot using values when where
  window with`.split(/\s+/),
);
const TOKEN = /(--.*|\/\*[^]*?\*\/)|('[^']*'|\b\d[\d.]*)|"[^"]*"|(?:staging\.|__pz_cte__)(\w+)|\w+|[^]/g;
const MOST_LINKS = 40;

class Details {
  constructor(choose) {
    this.choose = choose;
  }

  link(node, column = null, label = column ? `${node.label}.${column.name}` : node.label) {
    return html("button", { class: "link", type: "button", click: () => this.choose(node, column) }, label);
  }

  /** The first of many, and a button for the rest. */
  some(items, draw) {
    const list = html("div", { class: "links" }, items.slice(0, MOST_LINKS).map(draw));
    const all = () => {
      show(list, items.map(draw));
      list.querySelectorAll("button")[MOST_LINKS]?.focus();
    };
    const more = html("button", { class: "muted", type: "button", click: all }, `${items.length - MOST_LINKS} more…`);
    return items.length ? filled(list, {}, [items.length > MOST_LINKS && more]) : null;
  }

  nodeLinks(some) {
    return this.some(some, (node) => this.link(node));
  }

  facts(pairs, kind = "") {
    const given = pairs.filter(([, value]) => value);
    return html("dl", { class: kind }, given.map(([label, value]) => [html("dt", {}, label), html("dd", {}, value)]));
  }

  section(title, body) {
    return body && [html("h3", {}, title), body];
  }

  notice(status, code, ...text) {
    return html("p", { class: `notice ${status}` }, html("b", {}, code), " ", text);
  }

  error(name) {
    const error = outcomes.get(name)?.error;
    const withheld = "The message is left out, since this flow has a redacted column.";
    return error && this.notice("failed", error.code, error.message ?? withheld);
  }

  sql(text) {
    const pieces = [...text.matchAll(TOKEN)].map(([token, comment, constant, table]) => {
      if (nodes.has(table)) return this.link(nodes.get(table), null, token);
      const kind = comment ? "comment" : constant ? "constant" : KEYWORDS.has(token.toLowerCase()) && "keyword";
      return kind ? html("span", { class: kind }, token) : token;
    });
    return html("pre", {}, pieces);
  }

  inputs(inputs) {
    return this.some(inputs, ({ node: name, column, unknown }) => {
      const node = nodes.get(name);
      const known = node?.named.get(column);
      const plain = node ? (column === null ? `any column of ${node.label}` : `${node.label}.${column}`) : "from outside";
      const subject = known ? this.link(node, known) : plain;
      return unknown ? html("span", {}, "maybe ", subject, html("span", { class: "muted" }, ` (${unknown})`)) : subject;
    });
  }

  trace(column) {
    const links = (columns) => this.some(columns, (each) => this.link(each.node, each));
    const far = (side, kind) =>
      [...reach(column, side)].filter((each) => each !== column && each.node.kind === kind && !column[side].includes(each));
    const others = column.name === "*" && "the columns that pz cannot name";
    return this.facts(
      [
        ["Stands for", others],
        ["From", this.inputs(column.inputs)],
        ["Sources", links(far("parents", "source"))],
        ["Used in", links([...new Set(column.children)]) ?? (column.node.kind !== "sink" && "no other column")],
        ["Sinks", links(far("children", "sink"))],
      ],
      "trace",
    );
  }

  column(column, open) {
    const toggle = () => this.choose(column.node, open ? null : column);
    const { origin } = column;
    const line = html(
      "button",
      { class: "line", type: "button", "aria-expanded": open, "data-column": column.name, click: toggle },
      html("code", {}, column.name),
      html("span", { class: "muted" }, column.type?.toLowerCase()),
      column.redacted && html("span", { class: "tag status failed" }, "redacted"),
      html("span", { class: origin === "unknown" ? "tag status warned" : "tag" }, origin),
    );
    return html("li", {}, line, open && this.trace(column));
  }

  check({ name, type, of, onFail, sql }) {
    const outcome = rowsOf(name);
    const line = html(
      "div",
      { class: "line" },
      outcome && mark(ownStatus(name)),
      html("span", {}, html("code", {}, `${type} `), html("span", { class: "muted" }, of)),
      html("span", { class: "tag", title: "on_fail" }, onFail),
      outcome && html("span", { class: "muted" }, outcome),
    );
    return html("li", {}, line, sql && this.sql(sql), this.error(name));
  }

  outcome(node) {
    const outcome = outcomes.get(node.name);
    if (!outcome) return data.run && node.kind !== "ephemeral" && "not in the latest run";
    const notes = [
      rowsOf(node.name),
      outcome.status !== "skipped" && duration(outcome.durationMs ?? 0),
      outcome.attempts > 1 && count(outcome.attempts, "attempt"),
      outcome.provenance && words(outcome.provenance),
      outcome.changed && "changed since",
    ];
    return [mark(outcome.status), " ", notes.filter(Boolean).join(" · ")];
  }

  node(node, chosen) {
    const list = (items) => items.length && html("ul", { class: "rows" }, items);
    return [
      html("p", { class: `kind ${node.kind}` }, node.kind),
      html("h2", {}, node.label),
      this.facts([
        ["Node", node.label !== node.name && node.name],
        ...Object.entries(node.facts),
        ["Latest run", this.outcome(node)],
        ["Reads", this.nodeLinks(node.parents)],
        ["Feeds", this.nodeLinks(node.children)],
      ]),
      this.error(node.name),
      node.warnings.map(({ code, message, hint }) => this.notice("warned", code, `${message} — ${hint}`)),
      this.section("Columns", list(node.columns.map((column) => this.column(column, column === chosen)))),
      this.section("Checks", list(node.checks.map((check) => this.check(check)))),
      this.section("SQL", node.sql && this.sql(node.sql)),
      this.section("Rows are chosen by", this.inputs(node.rows)),
    ];
  }

  project() {
    const having = (test) => this.nodeLinks(data.nodes.filter(test));
    const keys = [
      ["/", "search names, columns and SQL"],
      ["← → ↑ ↓", "move; with Shift, pan"],
      ["Enter", "go to the node's details"],
      ["F", "show only the node's lineage"],
      ["+ − 0", "zoom in, zoom out, fit"],
      ["Esc", "step back"],
    ];
    return [
      html("p", { class: "kind check" }, `project, version ${data.version}`),
      html("h2", {}, data.project),
      html("p", { class: "muted" }, data.nodes.length ? "Choose a node for its columns, checks and SQL." : "It has no pipelines yet."),
      this.section("Failed in the latest run", having((node) => statusOf(node) === "failed")),
      this.section("With warnings", having((node) => node.warnings.length || statusOf(node) === "warned")),
      this.section("Sinks", having((node) => node.kind === "sink")),
      this.section("Keys", this.facts(keys.map(([key, effect]) => [html("kbd", {}, key), effect]))),
    ];
  }

  /** Redrawing would lose the keyboard's place, so it goes back to the column that was last open. */
  show(node, column) {
    const panel = byId("details");
    const focused = panel.contains(document.activeElement);
    const [same, top, last] = [node === this.shown, panel.scrollTop, column?.name ?? document.activeElement.dataset.column];
    show(panel, node ? this.node(node, column) : this.project());
    this.shown = node;
    panel.scrollTop = same ? top : 0;
    const line = [...panel.querySelectorAll("[data-column]")].find((each) => each.dataset.column === last);
    if (focused) (line ?? panel).focus();
    else if (column) line.scrollIntoView({ block: "nearest" });
  }
}
