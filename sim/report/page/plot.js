// Scales, and the axes and grid of a plot.

/** @typedef {{ label: string, unit: Unit, low: number, high: number, isLog: boolean }} Axis */

/** An axis whose ends are further apart than this factor is logarithmic. */
const WIDEST_LINEAR_RANGE = 10;

/**
 * Round values between two ends, evenly spaced.
 * @param {number} low
 * @param {number} high
 * @param {number} most About how many there is room for.
 */
function roundSteps(low, high, most) {
  const step = roundCeiling((high - low) / Math.max(most, 2));
  const first = Math.ceil(low / step - 1e-9);
  return indices(Math.floor(high / step + 1e-9) - first + 1).map((index) => (first + index) * step);
}

/**
 * @param {Axis} axis
 * @param {number} most
 */
function ticksOf({ low, high, isLog }, most) {
  if (!isLog || high / low < 5) return roundSteps(low, high, most);
  const decades = Math.log10(high / low);
  const multiples = decades * 3 <= most ? [1, 2, 5] : decades * 2 <= most || decades < 2 ? [1, 3] : [1];
  const stride = Math.ceil(decades / Math.max(most, 2));
  const first = Math.floor(Math.log10(low));
  return indices(Math.ceil(decades) + 1)
    .filter((index) => (first + index) % stride === 0)
    .flatMap((index) => multiples.map((multiple) => multiple * 10 ** (first + index)))
    .filter((value) => value >= low && value <= high);
}

/**
 * An axis that holds some values, with a margin.
 * @param {string} label
 * @param {Unit} unit
 * @param {number[]} values
 * @param {boolean} [mustBeLog] For values above 0.
 * @returns {Axis}
 */
function axisAround(label, unit, values, mustBeLog = false) {
  const [least, most] = values.length > 0 ? [smallest(values), largest(values)] : [1, 1];
  if (mustBeLog || (least > 0 && most / least > WIDEST_LINEAR_RANGE)) {
    const margin = Math.max((most / least) ** 0.04, 1.2);
    return { label, unit, low: least / margin, high: most * margin, isLog: true };
  }
  const margin = Math.max(0.06 * (most - least), 0.01 * Math.abs(most)) || 1;
  const low = least >= 0 ? Math.max(0, least - margin) : least - margin;
  return { label, unit, low, high: most + margin, isLog: false };
}

/**
 * How far along an axis a value is, from 0 to 1.
 * @param {Axis} axis
 * @param {number} value
 */
function shareAlong({ low, high, isLog }, value) {
  return isLog ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low);
}

/** The place of two axes on a canvas. */
class PlotArea {
  /**
   * @param {Axis} x
   * @param {Axis} y
   * @param {number} width
   * @param {number} height
   */
  constructor(x, y, width, height) {
    this.x = x;
    this.y = y;
    this.left = 64;
    this.top = y.label ? 26 : 10;
    this.width = Math.max(1, width - this.left - 12);
    this.height = Math.max(1, height - this.top - (x.label ? 42 : 24));
    this.right = this.left + this.width;
    this.bottom = this.top + this.height;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Point}
   */
  pointAt(x, y) {
    return { x: this.left + shareAlong(this.x, x) * this.width, y: this.bottom - shareAlong(this.y, y) * this.height };
  }

  /** @param {Context} context */
  drawAxes(context) {
    const { x, y, left, right, top, bottom, width, height } = this;
    context.save();
    context.textAlign = 'right';
    for (const tick of ticksOf(y, height / 36)) {
      const level = Math.round(this.pointAt(x.low, tick).y);
      context.fillStyle = colour('grid');
      context.fillRect(left, level, width, 1);
      context.fillStyle = colour('muted');
      context.fillText(formatTick(tick, y.unit), left - 6, level, left - 6);
    }
    context.textAlign = 'center';
    let taken = 0;
    for (const tick of ticksOf(x, width / 64)) {
      const place = Math.round(this.pointAt(tick, y.low).x);
      const label = formatTick(tick, x.unit);
      context.fillStyle = colour('grid');
      context.fillRect(place, top, 1, height);
      const half = context.measureText(label).width / 2;
      const middle = Math.min(place, right + 12 - half);
      if (middle - half < taken) continue;
      taken = middle + half + 6;
      context.fillStyle = colour('muted');
      context.fillText(label, middle, bottom + 13);
    }
    context.fillStyle = colour('line');
    context.fillRect(left, bottom, width, 1);
    /** @param {Axis} axis */
    const titleOf = ({ label, isLog }) => fitText(context, isLog ? `${label} (log scale)` : label, width);
    context.font = BOLD_FONT;
    context.fillStyle = colour('muted');
    context.fillText(titleOf(x), left + width / 2, bottom + 33);
    context.textAlign = 'left';
    context.fillText(titleOf(y), 0, 9);
    context.restore();
  }

  /** @param {Context} context */
  clip(context) {
    context.beginPath();
    context.rect(this.left, this.top, this.width, this.height);
    context.clip();
  }
}
