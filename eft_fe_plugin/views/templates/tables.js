// Sortable tables. Only the first rows of a long one are in the page; sorting brings others there.
const SHOWN = 300;
const styles = {
  text: String,
  number: String,
  percent: (v) => (100 * v).toFixed(1) + "%",
  change: (v) => (v > 0 ? "+" : "") + (100 * v).toFixed(3) + "%",
  mac: (v) => v.toFixed(6),
};
const collator = new Intl.Collator("en", { numeric: true });

document.querySelectorAll("section.table").forEach((section, index) => {
  const { columns, rows, count } = data.tables[index];
  const head = add(section.querySelector("thead"), "tr"), body = section.querySelector("tbody");

  function fill() {
    body.replaceChildren();
    for (const row of rows.slice(0, SHOWN)) {
      const line = add(body, "tr");
      columns.forEach(([, style], i) => {
        add(line, "td", row[i] === null ? "\u2013" : styles[style](row[i])).className = style;
      });
    }
  }

  columns.forEach(([name, style], i) => {
    const cell = add(head, "th", name);
    cell.className = style;
    cell.onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      const compare = style === "text" ? collator.compare : (a, b) => (a ?? 1e300) - (b ?? 1e300);
      rows.sort((a, b) => sign * compare(a[i], b[i]));
      fill();
    };
  });
  if (count > SHOWN) {
    const kept = rows.length < count ? ` of the first ${rows.length}` : "";
    section.querySelector(".count").textContent = `${SHOWN} rows${kept} are shown; the JSON file has all ${count}.`;
  }
  fill();
});
