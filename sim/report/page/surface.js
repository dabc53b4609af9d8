// A canvas that the style sheet sizes, drawn in CSS pixels at the screen's resolution, at most once a frame.

/** @typedef {CanvasRenderingContext2D} Context */
/** @typedef {(context: Context, width: number, height: number) => void} Painter */
/** @typedef {{ x: number, y: number }} Point */

const FONT_FAMILY = 'system-ui, sans-serif';
const PLAIN_FONT = `11px ${FONT_FAMILY}`;
const BOLD_FONT = `600 12px ${FONT_FAMILY}`;

/** @type {WeakMap<Element, Surface>} */
const surfaces = new WeakMap();

class Surface {
  /**
   * @param {Attributes} attributes
   * @param {Painter} painter
   */
  constructor(attributes, painter) {
    this.canvas = html('canvas', attributes);
    this.painter = painter;
    this.isStale = false;
    surfaces.set(this.canvas, this);
    new ResizeObserver(() => this.paint()).observe(this.canvas);
  }

  invalidate() {
    if (this.isStale) return;
    this.isStale = true;
    requestAnimationFrame(() => this.isStale && this.paint());
  }

  paint() {
    this.isStale = false;
    const { canvas } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (width === 0 || height === 0) return;
    const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== columns) canvas.width = columns;
    if (canvas.height !== rows) canvas.height = rows;
    const context = contextOf(canvas);
    context.save();
    context.clearRect(0, 0, columns, rows);
    context.scale(columns / width, rows / height);
    context.font = PLAIN_FONT;
    context.textBaseline = 'middle';
    this.painter(context, width, height);
    context.restore();
  }

  /**
   * @param {MouseEvent} event
   * @returns {Point}
   */
  pointOf(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }
}

/** @param {HTMLCanvasElement} canvas */
function contextOf(canvas) {
  return /** @type {Context} */ (canvas.getContext('2d'));
}

function paintAllSurfaces() {
  for (const canvas of document.querySelectorAll('canvas')) surfaces.get(canvas)?.paint();
}

/** A window that moves to another screen keeps its size, and changes its resolution. */
function repaintOnNewResolution() {
  const onChange = () => {
    paintAllSurfaces();
    repaintOnNewResolution();
  };
  matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener('change', onChange, { once: true });
}
