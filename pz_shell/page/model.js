"use strict";
// The data, walks over it, and the words for it. Names reach the document only as text nodes and attribute values.

const data = JSON.parse(document.getElementById("data").textContent);
const nodes = new Map(data.nodes.map((node) => [node.name, node]));
const outcomes = new Map((data.run?.nodes ?? []).map((outcome) => [outcome.name, outcome]));
const owners = new Map(data.nodes.flatMap((node) => node.checks.map((check) => [check.name, node])));

for (const node of data.nodes) {
  node.parents = node.parents.map((name) => nodes.get(name));
  node.children = [];
  node.parents.forEach((parent) => parent.children.push(node));
  node.named = new Map(node.columns.map((column) => [column.name, column]));
  for (const column of node.columns) {
    Object.assign(column, { node, parents: [], children: [] });
    for (const input of column.inputs) {
      const above = nodes.get(input.node);
      const named = above?.named.get(input.column);
      if (named) column.parents.push(named);
      for (const each of input.column === null ? (above?.columns ?? []) : named ? [named] : []) each.children.push(column);
    }
  }
}

/** A node or a column, and all that lies on one side of it. A Set also visits what is added on the way. */
function reach(start, side) {
  const found = new Set([start]);
  for (const item of found) item[side].forEach((next) => found.add(next));
  return found;
}

const lineageOf = (start) => new Set([...reach(start, "parents"), ...reach(start, "children")]);

/** A check with `on_fail: warn` succeeds, and its rows are its violations. */
function ownStatus(name) {
  const outcome = outcomes.get(name);
  return outcome?.status === "success" && owners.has(name) && outcome.rows ? "warned" : outcome?.status;
}

/** A pipeline is only as well as its checks. */
function statusOf(node) {
  const checks = node.checks.map((check) => ownStatus(check.name));
  return ["failed", "warned"].find((status) => checks.includes(status)) ?? ownStatus(node.name);
}

const MARKS = { success: "✓", failed: "✕", warned: "!", skipped: "–" };
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const words = (name) => String(name).replaceAll("_", " ");

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120e3 ? `${(ms / 1000).toFixed(1)} s` : `${(ms / 60e3).toFixed(1)} min`;
}

function rowsOf(name) {
  const outcome = outcomes.get(name);
  if (!outcome) return "";
  if (owners.has(name) && outcome.rows) return count(outcome.rows, "violation");
  if (outcome.status !== "success") return words(outcome.status);
  return owners.has(name) ? "passed" : count(outcome.rows ?? 0, "row");
}

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("graph").namespaceURI, tag), attributes, children);

function show(element, ...children) {
  element.replaceChildren();
  filled(element, {}, children);
}

const mark = (status) =>
  html("span", status ? { class: `status ${status}`, role: "img", "aria-label": status } : {}, MARKS[status]);
