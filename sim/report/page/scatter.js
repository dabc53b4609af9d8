// A plot of points that explain themselves on hover.

/** @typedef {{ id: number, x: number, y: number, series: number, isSolid?: boolean, isDimmed?: boolean }} Dot */
/** @typedef {{ x: Axis, y: Axis, dots: Dot[], underlay: (context: Context, area: PlotArea) => void }} ScatterContent */

const HOVER_REACH = 14;

class Scatter {
  /**
   * @param {string} label
   * @param {() => ScatterContent} contentOf Asked before each drawing. Later dots lie on top.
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
  draw({ x, y, dots, underlay }, context, width, height) {
    const area = new PlotArea(x, y, width, height);
    area.drawAxes(context);
    context.save();
    area.clip(context);
    underlay(context, area);
    context.restore();

    const radius = dots.length > 2000 ? 2 : 3.25;
    /** A marker on top of its like adds nothing. */
    const drawn = new Set();
    this.placed = [];
    for (const { id, series, isSolid = false, isDimmed = false, ...values } of dots) {
      const point = area.pointAt(values.x, values.y);
      if (!isDimmed) this.placed.push({ id, ...point });
      const key = [Math.round(point.x), Math.round(point.y), series, isSolid, isDimmed].join();
      if (drawn.has(key)) continue;
      drawn.add(key);
      context.globalAlpha = isDimmed ? 0.12 : isSolid ? 1 : 0.75;
      drawMarker(context, point, { series, radius: isSolid ? 4.5 : radius, isSolid });
    }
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
