// What a sweep's cells say. A flag's value is as it was typed, so "64MiB" and "2us" must be read to be put in order.

/** @typedef {SweepFigure['rows'][number][number]} Cell */

/**
 * @param {Cell} cell
 * @param {SweepColumn} column
 */
function sweepCellText(cell, { unit }) {
  return typeof cell === 'number' ? formatValue(cell, unit) : (cell ?? '');
}

/**
 * In bytes, bytes a second or seconds.
 * @param {string} text
 * @returns {{ amount: number, unit: Unit } | undefined}
 */
function parseAmount(text) {
  const [, digits, unit = ''] = /^([\d.]+(?:e[+-]?\d+)?) *(.+)$/.exec(text) ?? [];
  const number = Number(digits);
  if (!Number.isFinite(number)) return undefined;
  if (TIME_UNITS.includes(unit))
    return { amount: number * NANOSECOND * 1000 ** TIME_UNITS.indexOf(unit), unit: 'time' };
  const [, prefix, binary, letter, perSecond] = /^(?:([kKMGTP])(i?))?([Bb])(\/s)?$/.exec(unit) ?? [];
  if (!letter) return undefined;
  const multiple = (binary ? 1024 : 1000) ** (prefix ? 1 + 'KMGTP'.indexOf(prefix.toUpperCase()) : 0);
  return { amount: (number * multiple) / (letter === 'b' ? 8 : 1), unit: perSecond ? 'bandwidth' : 'bytes' };
}

/**
 * A column's cells as numbers, unless one of them is other text.
 * @param {SweepFigure} figure
 * @param {number} column
 */
function columnAmounts({ columns, rows }, column) {
  /** @type {Unit} */
  let unit = columns[column].unit;
  /** @type {(number | null)[]} */
  const amounts = [];
  for (const { [column]: cell } of rows) {
    if (typeof cell !== 'string') {
      amounts.push(cell);
      continue;
    }
    const parsed = parseAmount(cell);
    if (!parsed) return undefined;
    amounts.push(parsed.amount);
    unit = parsed.unit;
  }
  return { unit, amounts };
}
