// The dots and outlines, and how they are painted. Places are kept as pixels at zoom 0.

async function unpacked(text) {
  const letters = atob(text);
  const deflated = new Uint8Array(letters.length);
  for (let i = 0; i < letters.length; i++) deflated[i] = letters.charCodeAt(i);
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const values = new Int32Array(bytes.length / 4);
  for (let i = 0, n = values.length, sum = 0; i < n; i++) {
    const code = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
    values[i] = sum = (sum + ((code >>> 1) ^ -(code & 1))) | 0;
  }
  return values;
}

const POLE = 89.9999;

// For x and for y: from the data's units to pixels at zoom 0.
function projections() {
  const { low, high, shape } = report.view;
  if (!report.geo) {
    return [
      (x) => (256 * (x - low[0])) / (high[0] - low[0]),
      (y) => (256 * shape * (high[1] - y)) / (high[1] - low[1]),
    ];
  }
  const radians = (y) => (Math.max(-POLE, Math.min(y, POLE)) * Math.PI) / 180;
  return [(x) => 128 + (x * 256) / 360, (y) => 128 - (128 / Math.PI) * Math.asinh(Math.tan(radians(y)))];
}

class Scene {
  static MOST_DISCS = 40000; // more dots in view are painted as pixels, shaded by their rows

  static async load() {
    const arrays = {};
    for (const [name, text] of Object.entries(report.arrays)) arrays[name] = await unpacked(text);
    return new Scene(arrays);
  }

  constructor(arrays) {
    this.steps = [arrays.x, arrays.y];
    this.project = projections();
    const pixels = (steps, axis) => new Float64Array(steps).map((step) => this.project[axis](this.value(step, axis)));
    [this.x, this.y] = this.steps.map(pixels);
    [this.cornerX, this.cornerY] = [arrays.cornerX, arrays.cornerY].map(pixels);
    [this.label, this.count] = [arrays.label, arrays.count];
    this.clusters = new Map(); // in label order, the noise first
    for (let start = 0, end = 0; start < this.x.length; start = end) {
      while (this.label[end] === this.label[start]) end++;
      this.clusters.set(this.label[start], this.measure(start, end));
    }
    arrays.ringEnd.forEach((end, ring) => {
      this.clusters.get(arrays.ringLabel[ring])?.rings.push([arrays.ringEnd[ring - 1] ?? 0, end]);
    });
  }

  value(step, axis) {
    return report.grid.origin[axis] + step * report.grid.step[axis];
  }

  // A run of dots: its box, and the dot nearest its middle, as the middle of a ring is empty.
  measure(start, end) {
    const { x, y, count } = this;
    let [left, top, right, bottom, sumX, sumY, rows] = [x[start], y[start], x[start], y[start], 0, 0, 0];
    for (let i = start; i < end; i++) {
      left = Math.min(left, x[i]), right = Math.max(right, x[i]);
      top = Math.min(top, y[i]), bottom = Math.max(bottom, y[i]);
      sumX += count[i] * x[i], sumY += count[i] * y[i], rows += count[i];
    }
    const [middle] = this.nearest(sumX / rows, sumY / rows, start, end);
    return { label: this.label[start], start, end, box: L.bounds([left, top], [right, bottom]), middle, rings: [] };
  }

  nearest(toX, toY, start, end) {
    let [best, least] = [-1, Infinity];
    for (let i = start; i < end; i++) {
      const square = (this.x[i] - toX) ** 2 + (this.y[i] - toY) ** 2;
      if (square < least) [best, least] = [i, square];
    }
    return [best, Math.sqrt(least)];
  }

  // The box around the dots that lie in the report's view.
  home() {
    const { low, high } = report.view;
    const view = L.bounds([low, high].map((corner) => corner.map((value, axis) => this.project[axis](value))));
    const box = L.bounds([]);
    for (let i = 0; i < this.x.length; i += 1 + (this.x.length >> 16)) {
      if (view.contains([this.x[i], this.y[i]])) box.extend([this.x[i], this.y[i]]);
    }
    return box.isValid() ? box : view;
  }

  // What lies at a place: a dot within `reach`, or else the smallest outline around it.
  pick({ x, y }, reach, shows) {
    const near = L.bounds([x - reach, y - reach], [x + reach, y + reach]);
    let [dot, least, around] = [-1, reach, -1];
    for (const cluster of this.clusters.values()) {
      if (!cluster.box.intersects(near) || (cluster.label >= 0 && !shows(cluster.label))) continue;
      const [found, distance] = this.nearest(x, y, cluster.start, cluster.end);
      if (distance <= least) [dot, least] = [found, distance];
      if (this.surrounds(cluster, x, y)) around = cluster.label;
    }
    return { dot, label: dot >= 0 && this.label[dot] >= 0 ? this.label[dot] : around };
  }

  surrounds({ rings }, x, y) {
    const [xs, ys] = [this.cornerX, this.cornerY];
    let inside = false;
    for (const [start, end] of rings) {
      for (let i = start + 1; i < end; i++) {
        if (ys[i] > y === ys[i - 1] > y) continue;
        inside ^= x < xs[i] + ((y - ys[i]) * (xs[i - 1] - xs[i])) / (ys[i - 1] - ys[i]);
      }
    }
    return inside;
  }

  // Paint `box` onto the canvas. Clusters that `shows` refuses are grey, like the noise.
  paint(canvas, box, ratio, shows, chosen) {
    const frame = { pen: canvas.getContext("2d"), box, ratio, scale: canvas.width / box.getSize().x };
    const seen = [...this.clusters.values()].filter((cluster) => cluster.box.intersects(box));
    const colored = seen.filter(({ label }) => shows(label));
    const layers = [...seen.filter(({ label }) => !shows(label)), ...colored];
    const inView = layers.map(({ label, start, end }) => {
      const [dots, { min, max }] = [[], box];
      for (let i = start; i < end; i++) {
        if (this.x[i] >= min.x && this.x[i] < max.x && this.y[i] >= min.y && this.y[i] < max.y) dots.push(i);
      }
      return { dots, color: colorOf(shows(label) ? label : -1) };
    });
    const total = inView.reduce((sum, { dots }) => sum + dots.length, 0);
    if (total > Scene.MOST_DISCS) this.paintPixels(frame, inView, total);
    else this.paintDiscs(frame, inView, total);
    colored.sort((a, b) => (a.label === chosen) - (b.label === chosen));
    for (const cluster of colored) this.paintOutline(frame, cluster, cluster.label === chosen);
  }

  paintDiscs({ pen, box, ratio, scale }, layers, total) {
    const room = Math.sqrt((pen.canvas.width * pen.canvas.height) / (total + 1)) / ratio;
    const radius = ratio * Math.max(1, Math.min(0.55 * Math.sqrt(room), 4));
    pen.globalAlpha = 0.8;
    for (const { dots, color } of layers) {
      pen.fillStyle = color;
      for (const i of dots) {
        const size = radius * Math.min(this.count[i] ** 0.15, 2.5) * (color === report.noise ? 0.8 : 1);
        pen.beginPath();
        pen.arc((this.x[i] - box.min.x) * scale, (this.y[i] - box.min.y) * scale, size, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  paintPixels({ pen, box, ratio, scale }, layers, total) {
    const { width, height } = pen.canvas;
    const side = Math.round(ratio * (total > 3 * Scene.MOST_DISCS ? 1.4 : 2));
    const [rows, colors] = [new Float32Array(width * height), new Uint32Array(width * height)];
    for (const { dots, color } of layers) {
      const code = parseInt(color.slice(1), 16);
      for (const i of dots) {
        const left = Math.min(((this.x[i] - box.min.x) * scale) | 0, width - side);
        const top = Math.min(((this.y[i] - box.min.y) * scale) | 0, height - side);
        for (let line = top * width + left; line < (top + side) * width; line += width) {
          for (let at = line; at < line + side; at++) (rows[at] += this.count[i]), (colors[at] = code);
        }
      }
    }
    const image = pen.createImageData(width, height);
    const deepest = Math.log(rows.reduce((most, count) => Math.max(most, count), 16));
    rows.forEach((count, at) => {
      if (!count) return;
      const depth = Math.log(count) / deepest;
      for (let part = 0; part < 3; part++) {
        image.data[4 * at + part] = ((colors[at] >> (16 - 8 * part)) & 255) * (1 - 0.7 * depth ** 2);
      }
      image.data[4 * at + 3] = 150 + 260 * depth;
    });
    pen.putImageData(image, 0, 0);
  }

  paintOutline({ pen, box, ratio, scale }, cluster, isChosen) {
    const width = (cluster.box.getSize().distanceTo([0, 0]) * scale) / ratio;
    if (width < 6 && !isChosen) return;
    pen.beginPath();
    for (const [start, end] of cluster.rings) {
      for (let i = start; i < end; i++) {
        pen[i > start ? "lineTo" : "moveTo"]((this.cornerX[i] - box.min.x) * scale, (this.cornerY[i] - box.min.y) * scale);
      }
    }
    pen.fillStyle = colorOf(cluster.label);
    pen.strokeStyle = isChosen ? "#1c2430" : pen.fillStyle;
    pen.lineWidth = ratio * (isChosen ? 2 : 1);
    pen.lineJoin = "round";
    pen.globalAlpha = 0.1;
    pen.fill("evenodd");
    pen.globalAlpha = 0.85;
    pen.stroke();
  }
}
