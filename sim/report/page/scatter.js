// A plot of points that explain themselves on hover.

/** @typedef {{ id: number, x: number, y: number, series: number, isSolid?: boolean, isDimmed?: boolean }} Dot */
/** @typedef {{ x: Axis, y: Axis, dots: Dot[], drawGuides: (context: Context, area: PlotArea) => void }} ScatterContent */

const HOVER_REACH = 14;
/** More dots are drawn smaller and fainter. */
const CROWD = 1000;

class Scatter {
  /**
   * @param {string} label
   * @param {() => ScatterContent} contentOf Asked before each drawing.
   * @param {(id: number) => Details} describe
   */
  constructor(label, contentOf, describe) {
    /** @type {(Point & { id: number })[]} */
    this.placed = [];
    /** @type {number | undefined} */
    this.ringed = undefined;
    /** @type {Surface} */
    this.surface = new Surface({ role: 'img', 'aria-label': label }, (...frame) => this.draw(contentOf(), ...frame));
    // An element of its own, so that a hover does not redraw every dot.
    this.ring = html('div', { class: 'ring', hidden: '' });
    this.element = html('div', { class: 'scatter' }, [this.surface.canvas, this.ring]);
    explainOnHover(this.surface.canvas, (event) => {
      const id = this.idAt(event);
      this.putRingOn(id);
      return id === undefined ? undefined : describe(id);
    });
    this.surface.canvas.addEventListener('pointerleave', () => this.putRingOn(undefined));
  }

  /**
   * @param {ScatterContent} content
   * @param {Context} context
   * @param {number} width
   * @param {number} height
   */
  draw({ x, y, dots, drawGuides }, context, width, height) {
    const area = new PlotArea(x, y, width, height);
    area.drawAxes(context);
    const isCrowded = dots.length > CROWD;
    // A marker on top of its like adds nothing.
    const drawn = new Set();
    this.placed = [];
    /** @param {Dot} dot */
    const drawDot = ({ id, series, isSolid = false, isDimmed, x, y }) => {
      const point = area.pointAt(x, y);
      if (!isDimmed) this.placed.push({ id, x: point.x, y: point.y });
      const key = `${Math.round(point.x)} ${Math.round(point.y)} ${series} ${isSolid} ${isDimmed}`;
      if (drawn.has(key)) return;
      drawn.add(key);
      context.globalAlpha = isDimmed ? 0.08 : isSolid ? 1 : isCrowded ? 0.45 : 0.8;
      drawMarker(context, point, { series, radius: isSolid ? 4.5 : isCrowded ? 2 : 3.25, isSolid });
    };
    dots.filter((dot) => dot.isDimmed).forEach(drawDot);
    dots.filter((dot) => !dot.isDimmed && !dot.isSolid).forEach(drawDot);
    context.save();
    context.globalAlpha = 1;
    area.clip(context);
    drawGuides(context, area);
    context.restore();
    dots.filter((dot) => !dot.isDimmed && dot.isSolid).forEach(drawDot);
    this.putRingOn(this.ringed);
  }

  /** @param {MouseEvent} event */
  idAt(event) {
    const pointer = this.surface.pointOf(event);
    let nearest;
    let least = HOVER_REACH ** 2;
    for (const { id, x, y } of this.placed) {
      const distance = (x - pointer.x) ** 2 + (y - pointer.y) ** 2;
      if (distance <= least) [nearest, least] = [id, distance];
    }
    return nearest;
  }

  /** @param {number | undefined} id */
  putRingOn(id) {
    const dot = this.placed.find((placed) => placed.id === id);
    this.ringed = id;
    this.ring.hidden = !dot;
    if (dot) this.ring.style.translate = `${dot.x}px ${dot.y}px`;
  }
}
