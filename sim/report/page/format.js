// Numbers as the terminal prints them: three significant digits, and a unit.

const TIME_UNITS = ['ns', 'us', 'ms', 's'];
const BYTE_UNITS = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];
const NANOSECOND = 1e-9;
const WHOLE_NUMBERS = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });

/**
 * The unit in which a value is under 1,000.
 * @param {number} value
 * @param {number} smallest The size of the first unit.
 * @param {string[]} names
 */
function unitFor(value, smallest, names) {
  let index = 0;
  while (Math.abs(value) / (smallest * 1000 ** index) >= 999.5 && index + 1 < names.length) index++;
  return { size: smallest * 1000 ** index, name: names[index] };
}

/** @param {number} value */
function decimalsFor(value) {
  const size = Math.abs(value);
  if (size >= 99.95) return 0;
  return size >= 9.995 ? 1 : 2;
}

/**
 * @param {number} value
 * @param {number} smallest
 * @param {string[]} names
 */
function formatScaled(value, smallest, names) {
  const unit = unitFor(value, smallest, names);
  const scaled = value / unit.size;
  const isWhole = unit.size === smallest && Math.abs(scaled - Math.round(scaled)) < 1e-6;
  return `${scaled.toFixed(isWhole ? 0 : decimalsFor(scaled))} ${unit.name}`;
}

/** @param {number} seconds */
function formatTime(seconds) {
  return formatScaled(seconds, NANOSECOND, TIME_UNITS);
}

/** @param {number} bytes */
function formatBytes(bytes) {
  return formatScaled(bytes, 1, BYTE_UNITS);
}

/**
 * A point in time, with the digits that tell it from one a `step` later.
 * @param {number} seconds
 * @param {number} step
 */
function formatInstant(seconds, step) {
  const unit = unitFor(seconds, NANOSECOND, TIME_UNITS);
  const scaled = seconds / unit.size;
  const needed = decimalsOfStep(Math.max(step, NANOSECOND) / unit.size);
  return needed > decimalsFor(scaled) ? `${scaled.toFixed(needed)} ${unit.name}` : formatTime(seconds);
}

/** @param {number} step */
function decimalsOfStep(step) {
  return clamp(Math.ceil(-Math.log10(step) - 1e-6), 0, 12);
}

/** @param {number} count */
function formatCount(count) {
  return WHOLE_NUMBERS.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} rate */
function formatRate(rate) {
  return rate === 0 || Math.abs(rate) >= 99.95 ? formatCount(rate) : rate.toPrecision(3);
}

/**
 * A share that is not 0 never reads as 0%.
 * @param {number} share
 */
function formatShare(share) {
  const percent = share * 100;
  if (percent > 0 && percent < 0.05) return '<0.1%';
  return `${percent.toFixed(percent > 0 && percent < 0.95 ? 1 : 0)}%`;
}

/** @typedef {SweepColumn['unit'] | 'bandwidth'} Unit */

/**
 * @param {number} value
 * @param {Unit} unit
 */
function formatValue(value, unit) {
  if (unit === 'time') return formatTime(value);
  if (unit === 'bytes') return formatBytes(value);
  if (unit === 'share') return formatShare(value);
  return unit === 'rate' ? formatRate(value) : String(value);
}

/**
 * A round value on an axis, without the zeros that end its decimals.
 * @param {number} value
 * @param {Unit} unit
 * @returns {string}
 */
function formatTick(value, unit) {
  /** @param {number} number */
  const trimmed = (number) => number.toLocaleString('en-US', { maximumSignificantDigits: 10 });
  if (value === 0) return '0';
  if (unit === 'bandwidth') return `${formatTick(value, 'bytes')}/s`;
  if (unit === 'share') return `${trimmed(value * 100)}%`;
  if (unit !== 'time' && unit !== 'bytes') return trimmed(value);
  const { size, name } = unit === 'time' ? unitFor(value, NANOSECOND, TIME_UNITS) : unitFor(value, 1, BYTE_UNITS);
  return `${trimmed(value / size)} ${name}`;
}
