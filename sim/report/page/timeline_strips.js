// Draws any number of spans as one image. Each column of pixels mixes the colours of the spans in it by their time,
// and is as opaque as it is full. So a gap or a short op is neither hidden nor blown up to a whole pixel.

/** @typedef {{ start: number, span: number }} Stretch */

/** The least opacity of a column with anything in it, so that a lone short op can be found. */
const FAINTEST = 0.12;

/**
 * For each column, the sum over the spans of the share that each covers times each of its four weights.
 * @param {Spans} spans
 * @param {Stretch} stretch
 * @param {Float32Array} sums Four for each column; added to.
 * @param {(index: number) => number[] | undefined} weightsOf Nothing to leave a span out.
 */
function addCoverage({ start, end }, stretch, sums, weightsOf) {
  const columns = sums.length / 4;
  const origin = stretch.start;
  const scale = columns / stretch.span;
  const last = firstAbove(start, origin + stretch.span);
  for (let i = firstAbove(end, origin); i < last; i++) {
    const weights = weightsOf(i);
    if (!weights) continue;
    const left = Math.max(0, (start[i] - origin) * scale);
    const right = Math.min(columns, (end[i] - origin) * scale);
    for (let column = left | 0; column < right; column++) {
      const share = (right < column + 1 ? right : column + 1) - (left > column ? left : column);
      const at = 4 * column;
      sums[at] += share * weights[0];
      sums[at + 1] += share * weights[1];
      sums[at + 2] += share * weights[2];
      sums[at + 3] += share * weights[3];
    }
  }
}

/**
 * The weights that paint a span in a colour of the theme.
 * @param {string} name
 */
function paintOf(name) {
  return [...channelsOf(name), 1];
}

/** The strips of one frame. They share an image, since handing one to the canvas costs more than drawing from it. */
class StripSheet {
  constructor() {
    this.sheet = contextOf(html('canvas'));
    this.sums = new Float32Array(4);
    /** @type {{ top: number, height: number, pixels: Uint8ClampedArray }[]} */
    this.strips = [];
  }

  /** @param {number} width */
  begin(width) {
    this.sums = new Float32Array(4 * Math.max(1, Math.round(width * devicePixelRatio)));
    this.strips = [];
  }

  /**
   * @param {Spans} spans
   * @param {Stretch} stretch
   * @param {{ top: number, height: number, isFlag?: boolean }} place A flag is opaque wherever there is any span.
   * @param {(index: number) => number[] | undefined} paintAt
   */
  add(spans, stretch, { top, height, isFlag }, paintAt) {
    const sums = this.sums.fill(0);
    addCoverage(spans, stretch, sums, paintAt);
    const pixels = new Uint8ClampedArray(sums.length);
    for (let at = 0; at < sums.length; at += 4) {
      const covered = sums[at + 3];
      if (covered === 0) continue;
      pixels[at] = sums[at] / covered;
      pixels[at + 1] = sums[at + 1] / covered;
      pixels[at + 2] = sums[at + 2] / covered;
      pixels[at + 3] = isFlag ? 255 : 255 * Math.max(covered, FAINTEST);
    }
    this.strips.push({ top, height, pixels });
  }

  /**
   * @param {Context} context
   * @param {number} width
   */
  draw(context, width) {
    const { sheet, strips } = this;
    if (strips.length === 0) return;
    const image = new ImageData(this.sums.length / 4, strips.length);
    strips.forEach(({ pixels }, line) => image.data.set(pixels, line * pixels.length));
    if (sheet.canvas.width !== image.width) sheet.canvas.width = image.width;
    if (sheet.canvas.height < image.height) sheet.canvas.height = image.height;
    sheet.putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    strips.forEach(({ top, height }, line) =>
      context.drawImage(sheet.canvas, 0, line, image.width, 1, 0, top, width, height),
    );
  }
}
