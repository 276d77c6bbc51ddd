// The drawing, and the camera over it. pz has placed the nodes; a focus only closes the gaps that it leaves.
// From too far to read, a tall graph keeps the window's width, and names some of its nodes as a map would.

class Graph {
  static LEGIBLE = 0.5;

  constructor(choose) {
    this.element = byId("graph");
    this.camera = { x: 0, y: 0, scale: 1, wide: 1 };
    this.narrowest = 0;
    this.lit = null;
    this.ruler = document.createElement("canvas").getContext("2d");
    this.boxes = new Map(data.nodes.map((node) => [node, this.box(node, choose)]));
    this.arrange(null);
    this.listen(choose);
  }

  /** Names that share a start differ at the end, so a long one loses its middle. */
  fitted(text, room, font) {
    this.ruler.font = `${font} Inter, system-ui, sans-serif`;
    const width = this.ruler.measureText(text).width;
    if (width <= room) return text;
    const letters = [...text];
    const half = Math.max(1, Math.floor(((letters.length * room) / width - 2) / 2));
    return [...letters.slice(0, half), "…", ...letters.slice(-half)].join("");
  }

  box(node, choose) {
    const { width, height } = data.box;
    const status = statusOf(node) ?? "";
    const failing = node.checks.filter((check) => ownStatus(check.name) === "failed").length;
    const checks = failing ? `${count(failing, "check")} failed` : node.checks.length && count(node.checks.length, "check");
    const note = [!failing && (rowsOf(node.name) || node.kind), checks || node.facts.Strategy || (node.facts.Read !== "in full" && node.facts.Read)];
    const text = (kind, x, y, content) => svg("text", { class: kind, x, y }, content);
    return svg(
      "g",
      { class: `box ${node.kind} ${status}`, "data-name": node.name, click: () => this.dragged || choose(node) },
      svg("title", {}, node.label),
      svg("rect", { class: "frame", y: -height / 2, width, height, rx: 7 }),
      svg("rect", { class: "stripe", x: 7, y: 9 - height / 2, width: 3, height: height - 18, rx: 1.5 }),
      text("name", 17, -3, this.fitted(node.label, width - (status ? 39 : 24), "600 15px")),
      text("note", 17, 16, this.fitted(note.filter(Boolean).join(" · "), width - (node.warnings.length ? 39 : 24), "12.5px")),
      status && text("mark", width - 9, -3, MARKS[status]),
      node.warnings.length && text("mark warned", width - 9, 17, "⚠"),
    );
  }

  /** Shows only these nodes, or with null all. */
  arrange(only) {
    this.only = only;
    this.spots = new Map();
    for (const node of only ?? data.nodes) {
      const last = node.children.reduce((x, child) => (!only || only.has(child) ? Math.max(x, child.x) : x), 0);
      const lane = node.lane.filter(([x]) => x < last).map(([x, y]) => ({ x, y, size: 20 }));
      this.spots.set(node, { x: node.x, y: node.y, size: data.box.height + 24, lane });
    }
    if (only) this.compact();
    const hop = ([node, { x }]) => node.children.map((child) => (this.spots.get(child)?.x ?? Infinity) - x);
    this.step = [...this.spots].flatMap(hop).reduce((least, each) => Math.min(least, each), Infinity);
    const weight = (node) => node.parents.length + node.children.length + (statusOf(node) === "failed" ? 1e6 : 0);
    this.ranked = [...this.spots.keys()].sort((a, b) => weight(b) - weight(a));
    const placed = [...this.spots].map(([node, { x, y }]) =>
      filled(this.boxes.get(node), { transform: `translate(${x} ${y})` }, []),
    );
    show(byId("boxes"), placed);
    byId("edges").setAttribute("d", this.path(() => true));
  }

  compact() {
    const layers = Map.groupBy([...this.spots.values()].flatMap((spot) => [spot, ...spot.lane]), (spot) => spot.x);
    const heightOf = (layer) => layer.reduce((sum, spot) => sum + spot.size, 0);
    const tallest = [...layers.values()].reduce((most, layer) => Math.max(most, heightOf(layer)), 0);
    const step = data.box.width + Math.min(360, 40 + tallest / 24);
    [...layers.keys()].sort((a, b) => a - b).forEach((x, number) => {
      let top = -heightOf(layers.get(x)) / 2;
      for (const spot of layers.get(x).sort((a, b) => a.y - b.y)) {
        Object.assign(spot, { x: number * step, y: top + spot.size / 2 });
        top += spot.size;
      }
    });
  }

  /** The edges that pass the test. Each lane is drawn once, as far as they need it. */
  path(test) {
    const { width } = data.box;
    const curve = (from, to) => {
      const middle = (from.x + width + to.x) / 2;
      return `M${from.x + width} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
    };
    const parts = [];
    for (const [node, spot] of this.spots) {
      const ends = node.children.filter((child) => this.spots.has(child) && test(node, child));
      let from = spot;
      let next = 0;
      for (const end of ends.map((child) => this.spots.get(child)).sort((a, b) => a.x - b.x)) {
        for (; spot.lane[next]?.x < end.x; from = spot.lane[next++]) parts.push(`${curve(from, spot.lane[next])}h${width}`);
        parts.push(`${curve(from, end)}m-5 -3.5l5 3.5l-5 3.5`);
      }
    }
    return parts.join("");
  }

  /** `lit` is the nodes that stand out, or null for none. */
  highlight(chosen, lit, edge) {
    this.element.classList.toggle("dim", lit !== null);
    for (const [node, box] of this.boxes) {
      box.classList.toggle("on", lit?.has(node) ?? false);
      box.classList.toggle("chosen", node === chosen);
    }
    byId("lit").setAttribute("d", edge ? this.path(edge) : "");
    this.lit = lit;
    this.label();
  }

  label() {
    const { x, y, scale, wide } = this.camera;
    const [across, down] = [this.element.clientWidth, this.element.clientHeight];
    const room = (this.step - data.box.width) * wide - 6;
    const labels = [];
    const taken = new Map();
    for (const node of scale < Graph.LEGIBLE && room > 40 ? this.ranked : []) {
      const spot = this.spots.get(node);
      const [left, middle] = [x + (spot.x + data.box.width) * wide + 3, y + spot.y * scale];
      if (left < 0 || left > across || middle < 0 || middle > down || (this.lit && !this.lit.has(node))) continue;
      const others = taken.get(spot.x) ?? taken.set(spot.x, []).get(spot.x);
      if (others.some((other) => Math.abs(other - middle) < (this.lit || scale > 0.15 ? 11 : 26))) continue;
      others.push(middle);
      labels.push(svg("text", { x: left, y: middle + 3.5 }, this.fitted(node.label, room, "10.5px")));
    }
    show(byId("labels"), labels);
  }

  move(x, y, scale = this.camera.scale) {
    const wide = Math.max(scale, this.narrowest);
    this.camera = { x, y, scale, wide };
    byId("world").setAttribute("transform", `translate(${x} ${y}) scale(${wide} ${scale})`);
    this.element.classList.toggle("far", scale < Graph.LEGIBLE);
    this.label();
  }

  pan(dx, dy) {
    this.move(this.camera.x + dx, this.camera.y + dy);
  }

  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const scale = Math.min(2.5, Math.max(0.0005, this.camera.scale * factor));
    const [across, down] = [Math.max(scale, this.narrowest) / this.camera.wide, scale / this.camera.scale];
    this.move(x - (x - this.camera.x) * across, y - (y - this.camera.y) * down, scale);
  }

  /** A graph too long to make out is shown from its start. */
  fit() {
    const { x, y, width, height } = byId("world").getBBox();
    const [across, down] = [this.element.clientWidth, this.element.clientHeight];
    const long = (across - 32) / width < 0.02;
    const scale = Math.min(long ? 0.6 : Math.min(1.1, (across - 32) / width), (down - 88) / height);
    this.narrowest = long ? 0 : Math.min(Graph.LEGIBLE, (across - 112) / width);
    const wide = Math.max(scale, this.narrowest);
    const left = Math.max(16, (across - width * wide - (scale < Graph.LEGIBLE ? 80 : 0)) / 2);
    this.move(left - x * wide, (down - height * scale) / 2 - y * scale, scale);
  }

  /** Moves only if the node cannot be read where it is. */
  reveal(node) {
    const { x, y, scale } = this.camera;
    const spot = this.spots.get(node);
    const [across, down] = [this.element.clientWidth, this.element.clientHeight];
    const [left, middle] = [x + spot.x * scale, y + spot.y * scale];
    const inside = left >= 0 && left + data.box.width * scale <= across && middle > 30 && middle < down - 30;
    if (inside && scale >= Graph.LEGIBLE) return;
    const near = Math.max(scale, 0.7);
    this.move(across / 2 - (spot.x + data.box.width / 2) * near, down / 2 - spot.y * near, near);
  }

  /** Where an arrow key leads: along an edge, or to the next node of the same layer. */
  neighbour(node, key) {
    const here = this.spots.get(node);
    if (!here) return this.spots.keys().next().value;
    const rise = (other) => this.spots.get(other).y - here.y;
    const linked = { ArrowLeft: node.parents, ArrowRight: node.children }[key]?.filter((other) => this.spots.has(other));
    const sign = key === "ArrowUp" ? -1 : 1;
    const others = linked ?? [...this.spots.keys()].filter((o) => this.spots.get(o).x === here.x && rise(o) * sign > 0);
    return others.sort((a, b) => Math.abs(rise(a)) - Math.abs(rise(b)))[0];
  }

  listen(choose) {
    const pointers = new Map();
    const local = (x, y) => {
      const frame = this.element.getBoundingClientRect();
      return [x - frame.x, y - frame.y];
    };
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.element.addEventListener("pointerdown", (event) => {
      if (event.button === 0) pointers.set(event.pointerId, event);
      this.dragged = false;
    });
    addEventListener("pointermove", (event) => {
      const last = pointers.get(event.pointerId);
      if (!last || (!this.dragged && apart(last, event) < 4)) return;
      const other = [...pointers.values()].find((each) => each !== last);
      if (other) this.zoom(apart(other, event) / apart(other, last) || 1, ...local(other.clientX, other.clientY));
      else this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      pointers.set(event.pointerId, event);
      this.dragged = true;
    });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
    this.element.addEventListener("click", (event) => event.target === this.element && !this.dragged && choose(null));
    this.element.addEventListener("wheel", (event) => {
      event.preventDefault();
      const amount = Math.max(-120, Math.min(120, event.deltaY * (event.deltaMode ? 40 : event.ctrlKey ? 5 : 1)));
      this.zoom(Math.exp(-amount / 500), ...local(event.clientX, event.clientY));
    }, { passive: false });
  }
}
