// The Leaflet map around the scene, and what joins it to the table.

const CRS = report.geo
  ? { ...L.CRS.EPSG3857, projection: { ...L.Projection.SphericalMercator, MAX_LATITUDE: POLE } }
  : L.CRS.Simple;
const toPlace = (pixel) => CRS.pointToLatLng(L.point(pixel), 0);
const toPixel = (place) => CRS.latLngToPoint(place, 0);
const toBounds = ({ min, max }) => L.latLngBounds(toPlace(min), toPlace(max));

class ClusterMap {
  static MOST_BADGES = 24;
  static CLOSEST = report.geo ? 18 : 9; // the zoom at which a pile is shown

  constructor(scene) {
    this.scene = scene;
    this.table = new ClusterTable((label) => this.choose(label, true));
    this.shows = (label) => this.table.shows(label) && !this.isRival(label);
    this.map = L.map("map", { crs: CRS, zoomSnap: 0, maxZoom: report.geo ? 22 : 14, attributionControl: report.geo });
    this.canvas = document.createElement("canvas");
    this.showAll(false);
    this.map.setMinZoom(Math.min(this.map.getZoom(), report.geo ? 1 : -6));
    this.overlay = L.svgOverlay(this.canvas, this.map.getBounds()).addTo(this.map);
    this.badges = L.layerGroup().addTo(this.map);
    this.tip = L.tooltip({ direction: "top", offset: [0, -8] });
    this.map.on({
      moveend: () => this.draw(),
      mousemove: ({ latlng }) => this.hover(latlng),
      "mouseout movestart": () => this.tip.remove(),
      click: ({ latlng }) => this.choose(this.pick(latlng).label),
    });
    byId("home").onclick = () => this.showAll(true);
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.choose(-1));
    // A notebook may lay the page out only after it has loaded.
    new ResizeObserver(() => this.resize()).observe(byId("map"));
    if (this.table.groups) this.addGroups();
    if (report.geo) this.addStreets();
    this.draw();
  }

  // Groups lie over each other, so a chosen cluster is drawn with its own group alone.
  isRival(label) {
    const { groups, chosen } = this.table;
    return Boolean(groups) && chosen !== null && groups[label] !== groups[chosen];
  }

  resize() {
    const wasHidden = !this.canvas.width;
    this.map.invalidateSize({ animate: false });
    if (wasHidden) this.showAll(false);
  }

  goTo(box, margin, animate) {
    const padding = this.map.getSize().multiplyBy(margin);
    const options = { padding, maxZoom: ClusterMap.CLOSEST, duration: 0.7, animate };
    const isCalm = !animate || matchMedia("(prefers-reduced-motion: reduce)").matches;
    if (isCalm) this.map.fitBounds(toBounds(box), { ...options, animate: false });
    else this.map.flyToBounds(toBounds(box), options);
  }

  showAll(animate) {
    const inGroup = this.table.group === null ? [] : [...this.scene.clusters.values()];
    const corners = inGroup.flatMap(({ label, box }) => (this.shows(label) ? [box.min, box.max] : []));
    this.goTo(corners.length ? L.bounds(corners) : this.scene.home(), corners.length ? 0.1 : 0.04, animate);
  }

  choose(label, fly = false) {
    this.table.choose(label < 0 ? null : label);
    this.draw();
    if (fly && this.scene.clusters.has(label)) this.goTo(this.scene.clusters.get(label).box, 0.25, true);
  }

  pick(place) {
    return this.scene.pick(toPixel(place), 8 / 2 ** this.map.getZoom(), this.shows);
  }

  hover(place) {
    const { dot, label } = this.pick(place);
    byId("map").style.cursor = label < 0 ? "" : "pointer";
    if (dot < 0 && label < 0) return this.tip.remove();
    const lines = [this.table.brief(dot < 0 ? label : this.scene.label[dot])];
    if (dot >= 0 && report.axes.length) {
      const values = this.scene.steps.map((steps, axis) => this.coordinate(this.scene.value(steps[dot], axis), axis));
      const count = this.scene.count[dot];
      lines.push(`${rounded(count)} row${count > 1 ? "s" : ""} at ${(report.geo ? values.reverse() : values).join(", ")}`);
    }
    this.tip.setLatLng(place).setContent(element("span", "", lines.join("\n"))).addTo(this.map);
  }

  coordinate(value, axis) {
    const digits = Math.max(0, Math.min(-Math.round(Math.log10(report.grid.step[axis])), 100));
    return Number((report.geo && value > 180 ? value - 360 : value).toFixed(digits));
  }

  draw() {
    const [size, ratio] = [this.map.getSize(), Math.min(devicePixelRatio, 2)];
    const [middle, half] = [toPixel(this.map.getCenter()), size.divideBy(2 * 2 ** this.map.getZoom())];
    const box = L.bounds(middle.subtract(half), middle.add(half));
    [this.canvas.width, this.canvas.height] = [size.x * ratio, size.y * ratio];
    if (!size.x || !size.y) return;
    this.scene.paint(this.canvas, box, ratio, this.shows, this.table.chosen);
    if (!report.geo && report.axes.length) this.drawAxes(box, ratio);
    this.overlay.setBounds(toBounds(box));
    this.drawBadges(box);
  }

  drawAxes(box, ratio) {
    const pen = this.canvas.getContext("2d");
    const [size, { low, high }] = [this.map.getSize(), report.view];
    Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: "#5d6877" });
    pen.scale(ratio, ratio);
    ["x", "y"].forEach((name, axis) => {
      const project = this.scene.project[axis];
      const perPixel = (high[axis] - low[axis]) / (project(high[axis]) - project(low[axis]));
      const ends = [box.min, box.max].map((end) => low[axis] + (end[name] - project(low[axis])) * perPixel);
      const wanted = (Math.abs(ends[1] - ends[0]) * 100) / size[name];
      const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(wanted))).find((n) => n >= wanted);
      for (let count = 0; count <= size[name] / 100; count++) {
        const value = (Math.ceil(Math.min(...ends) / step) + count) * step;
        const at = Math.round(((value - ends[0]) / (ends[1] - ends[0])) * size[name]);
        pen.globalAlpha = 0.1;
        pen.fillRect(...(axis ? [0, at, size.x, 1] : [at, 0, 1, size.y]));
        pen.globalAlpha = 1;
        if (axis && (at < 90 || at > size.y - 20)) continue; // the zoom buttons, and the other axis
        pen.fillText(this.coordinate(value, axis), ...(axis ? [4, at - 4] : [at + 4, size.y - 5]));
      }
    });
  }

  // Number the chosen cluster, and the largest others in view that there is room for.
  drawBadges(box) {
    const [taken, scale, chosen] = [[], 2 ** this.map.getZoom(), this.table.chosen];
    const clusters = [this.scene.clusters.get(chosen) ?? [], [...this.scene.clusters.values()]].flat();
    this.badges.clearLayers();
    for (const { label, middle, box: own } of clusters) {
      const pixel = L.point(this.scene.x[middle], this.scene.y[middle]);
      if (taken.length === ClusterMap.MOST_BADGES) break;
      if (!this.shows(label) || !box.contains(pixel)) continue;
      const wouldHide = own.getSize().y * scale < 40 || (label === chosen && box.contains(own));
      const above = wouldHide ? (pixel.y - own.min.y) * scale + 13 : 0;
      const spot = pixel.multiplyBy(scale).subtract([0, above]);
      if (taken.some((other) => other.distanceTo(spot) < 34)) continue;
      taken.push(spot);
      const html = element("span", "", String(label));
      html.style.borderColor = colorOf(label);
      if (label === chosen) Object.assign(html.style, { background: "#1c2430", color: "#fff" });
      const icon = L.divIcon({ html, className: "badge", iconSize: [0, 0], iconAnchor: [0, above] });
      L.marker(toPlace(pixel), { icon, keyboard: false }).on("click", () => this.choose(label)).addTo(this.badges);
    }
  }

  addGroups() {
    const groups = [...new Set(this.table.groups)].sort(new Intl.Collator("en", { numeric: true }).compare);
    for (const name of ["All", ...groups]) byId("group").add(new Option(name || "(empty)"));
    byId("group-tool").hidden = false;
    byId("group").onchange = ({ target }) => {
      this.table.showGroup(groups[target.selectedIndex - 1] ?? null);
      this.choose(-1);
      const seen = this.map.getBounds();
      const isSeen = ({ label, box }) => this.shows(label) && seen.intersects(toBounds(box));
      // Groups in one place, such as months, are easier to compare if the map holds still.
      if (![...this.scene.clusters.values()].some(isSeen)) this.showAll(true);
    };
  }

  addStreets() {
    const attribution =
      '© <a href="https://www.openstreetmap.org/copyright" target="_blank" rel="noopener">OpenStreetMap</a> contributors';
    const tiles = L.tileLayer("", { attribution, maxNativeZoom: 18, maxZoom: 22, referrerPolicy: "origin" });
    const [on, server, trouble] = ["streets", "server", "trouble"].map(byId);
    for (const [name, address] of Object.entries(report.streets)) server.add(new Option(name, address));
    tiles.on({ tileerror: () => (trouble.hidden = !on.checked), tileload: () => (trouble.hidden = true) });
    on.onchange = server.onchange = () => {
      tiles.remove().setUrl(`${server.value}/{z}/{x}/{y}.png`);
      [server.hidden, trouble.hidden] = [!on.checked, true];
      if (on.checked) tiles.addTo(this.map);
    };
    byId("streets-tool").hidden = false;
    byId("caption").hidden = true;
    this.map.attributionControl.setPrefix(false);
    L.control.scale().addTo(this.map);
  }
}

Scene.load().then((scene) => {
  window.clusterMap = new ClusterMap(scene);
});
