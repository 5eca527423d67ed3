// The table of clusters. Cells reach the page only as text nodes.

const report = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const colorOf = (label) => (label < 0 ? report.noise : report.palette[label % report.palette.length]);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function swatch(label) {
  const dot = element("span", "swatch");
  dot.style.background = colorOf(label);
  return dot;
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function rounded(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return (size >= 100 ? WHOLE : SHORT).format(value);
}

function cellText(name, value) {
  if (typeof value !== "number") return String(value ?? "");
  if (name.startsWith("center_")) return String(Number(value.toPrecision(7)));
  if (name.startsWith("representative")) return String(value);
  if (report.metres && (name === "radius" || name === "rms_radius")) {
    return value < 1000 ? `${rounded(value)} m` : `${rounded(value / 1000)} km`;
  }
  if (report.metres && name === "area") {
    return value < 1e5 ? `${rounded(value)} m²` : `${rounded(value / 1e6)} km²`;
  }
  if (report.metres && name === "density") {
    return report.geo ? `${rounded(value * 1e6)} /km²` : `${rounded(value)} /m²`;
  }
  return rounded(value);
}

class ClusterTable {
  static PAGE = 300; // lines in the document at a time; thousands would slow every sort

  constructor(onChoose) {
    this.columns = report.columns.map(({ name, values }) => ({
      name,
      values,
      title: name === "representatives" ? "row" : name.replace(/^representatives_/, ""),
      first: values.map((value) => (Array.isArray(value) ? (value[0] ?? null) : value)),
    }));
    this.labels = this.columns[0].values;
    this.groups = this.columns.find(({ name }) => name === "group")?.values;
    this.order = [...this.labels];
    this.group = this.chosen = null;
    this.length = ClusterTable.PAGE;
    this.body = document.querySelector("tbody");
    this.addHeader();
    this.body.onclick = ({ target }) => onChoose(Number(target.closest("tr").dataset.cluster));
    this.body.onkeydown = (event) => this.onKey(event);
    byId("more").onclick = () => {
      this.length += 3 * ClusterTable.PAGE;
      this.fill();
    };
    this.fill();
  }

  addHeader() {
    const line = document.querySelector("thead").insertRow();
    for (const column of this.columns) {
      column.isNumber = column.name !== "cluster" && column.first.some(Number.isFinite);
      const cell = element("th", column.isNumber && "number", element("button", "", column.title));
      cell.scope = "col";
      cell.onclick = () => this.sort(column, cell);
      line.append(cell);
    }
  }

  sort({ first, isNumber }, cell) {
    const before = cell.getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : isNumber) ? -1 : 1;
    for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const words = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) => (typeof a === "number" ? a - b : words.compare(a, b));
    this.order.sort(
      (a, b) => (first[a] === null) - (first[b] === null) || sign * compare(first[a], first[b]) || a - b,
    );
    this.fill();
    byId("lines").scrollTop = 0;
  }

  onKey(event) {
    const line = event.target;
    const next = { ArrowDown: line.nextSibling, ArrowUp: line.previousSibling }[event.key];
    if (next) this.focusOn(next).focus();
    else if (event.key === "Enter" || event.key === " ") line.click();
    else return;
    event.preventDefault();
  }

  // The table is one stop for Tab, and arrow keys move within it.
  focusOn(line) {
    for (const other of this.body.rows) other.tabIndex = other === line ? 0 : -1;
    return line;
  }

  shows(label) {
    return label >= 0 && (this.group === null || this.groups[label] === this.group);
  }

  showGroup(group) {
    this.group = group;
    this.fill();
    byId("lines").scrollTop = 0;
  }

  fill() {
    const listed = this.order.filter((label) => this.shows(label));
    const lines = listed.filter((label, at) => at < this.length || label === this.chosen);
    this.body.replaceChildren(...lines.map((label) => this.line(label)));
    this.focusOn(this.lineOf(this.chosen) ?? this.body.rows[0]);
    byId("more").hidden = lines.length === listed.length;
    byId("more").textContent = `Show more of the other ${rounded(listed.length - lines.length)}`;
  }

  line(label) {
    const cells = this.columns.map(({ name, first, isNumber }) =>
      element("td", isNumber && "number", cellText(name, first[label])),
    );
    cells[0].replaceChildren(swatch(label), String(label));
    const line = element("tr", "", ...cells);
    line.dataset.cluster = label;
    if (label === this.chosen) line.setAttribute("aria-current", "true");
    return line;
  }

  lineOf(label) {
    return this.body.querySelector(`[data-cluster="${label}"]`);
  }

  // Mark a cluster's line and spell it out below the table; null clears both.
  choose(label) {
    this.lineOf(this.chosen)?.removeAttribute("aria-current");
    this.chosen = label;
    byId("card").replaceChildren(...(label === null ? [] : this.card(label)));
    if (label === null || label >= this.labels.length) return;
    if (!this.lineOf(label)) this.fill();
    const [line, box] = [this.focusOn(this.lineOf(label)), byId("lines")];
    line.setAttribute("aria-current", "true");
    const top = line.offsetTop - box.scrollTop;
    if (top < line.offsetHeight || top + line.offsetHeight > box.clientHeight) {
      box.scrollTop = line.offsetTop - box.clientHeight / 2;
    }
  }

  card(label) {
    const terms = this.columns.slice(1).flatMap(({ name, title, values }) => {
      const items = [values[label] ?? []].flat().map((value) => cellText(name, value));
      const isProse = items.length > 1 && typeof values[label][0] === "string";
      const list = isProse ? element("ul", "", ...items.map((item) => element("li", "", item))) : items.join(", ");
      return items.length ? [element("dt", "", title), element("dd", "", list)] : [];
    });
    return [element("h2", "", swatch(label), `Cluster ${label}`), element("dl", "", ...terms)];
  }

  // A few words on a cluster: its size, and the first text that was asked for.
  brief(label) {
    if (label < 0) return "Noise";
    if (label >= this.labels.length) return `Cluster ${label}`;
    const size = this.columns.find(({ name }) => name === "size").values[label];
    const words = this.columns.find(({ first }) => typeof first[label] === "string");
    return `Cluster ${label}, size ${rounded(size)}` + (words ? `\n${words.first[label]}` : "");
  }
}
