// Arithmetic on arrays that may be too long to spread into a call.

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {number[]} values */
function largest(values) {
  return values.reduce((most, value) => Math.max(most, value), -Infinity);
}

/** @param {number[]} values */
function smallest(values) {
  return values.reduce((least, value) => Math.min(least, value), Infinity);
}

/** @param {number} count */
function indices(count) {
  return Array.from({ length: count }, (_, index) => index);
}

/**
 * The first position whose value is above `limit`, or the length if there is none.
 * @param {number[]} sorted
 * @param {number} limit
 */
function firstAbove(sorted, limit) {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] > limit) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The least of 1, 2, 5, 10, 20, ... and their tenths that is at least `value`.
 * @param {number} value
 */
function roundCeiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((multiple) => power * multiple >= value * (1 - 1e-9)) ?? 10);
}
