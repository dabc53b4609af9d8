// Legends, whose swatches are drawn as the figures are.

/** @param {Painter} painter */
function swatch(painter) {
  return new Surface({ class: 'swatch', 'aria-hidden': 'true' }, painter).canvas;
}

/** @param {Fill} fill */
function fillSwatch(fill) {
  return swatch((context, width, height) => {
    context.fillStyle = styleOf(fill);
    context.fillRect(0, 0, width, height);
  });
}

/**
 * @param {number} series
 * @param {boolean} isSolid
 */
function markerSwatch(series, isSolid) {
  return swatch((context, width, height) =>
    drawMarker(context, { x: width / 2, y: height / 2 }, { series, radius: 4, isSolid }),
  );
}

/**
 * @param {string} name A colour of the theme.
 * @param {number} thickness
 */
function lineSwatch(name, thickness) {
  return swatch((context, width, height) => {
    context.fillStyle = colour(name);
    context.fillRect(0, Math.round((height - thickness) / 2), width, thickness);
  });
}

/** @param {(Node | string)[][]} entries */
function legend(entries) {
  const items = entries.map((entry) => html('li', {}, entry));
  return html('ul', { class: 'legend', 'aria-label': 'Legend' }, items);
}
