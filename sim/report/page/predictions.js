// Predicted against measured, on logarithmic axes.

const ERROR_BAND = 0.1;

/**
 * @param {Context} context
 * @param {PlotArea} area
 */
function drawErrorBand(context, area) {
  const { low, high } = area.x;
  /** @param {number} ratio */
  const lineAt = (ratio) => [area.pointAt(low, low * ratio), area.pointAt(high, high * ratio)];
  context.beginPath();
  for (const { x, y } of [...lineAt(1 + ERROR_BAND), ...lineAt(1 - ERROR_BAND).reverse()]) context.lineTo(x, y);
  context.fillStyle = colour('band');
  context.fill();
  drawLine(context, lineAt(1), 'muted');
}

/** @param {PredictionFigure['plots'][number]} plot */
function predictionFigure({ label, unit, groups }) {
  const rows = groups.flatMap((group, series) =>
    group.row.map((text, index) => ({ text, series, x: group.measured[index], y: group.predicted[index] })),
  );
  const dots = rows.map(({ x, y, series }, id) => ({ id, x, y, series })).filter(({ x, y }) => x > 0 && y > 0);
  const values = dots.flatMap(({ x, y }) => [x, y]);
  const axis = axisAround('measured', unit, values, true);
  /** The one group that is picked out. @type {number | undefined} */
  let picked;

  /** @param {number} id */
  const describe = (id) => {
    const { text, series, x, y } = rows[id];
    const facts = [
      ['measured', formatValue(x, unit)],
      ['predicted', formatValue(y, unit)],
      ['error', `${y >= x ? '+' : ''}${(100 * (y / x - 1)).toFixed(1)}%`],
    ];
    return { title: groups[series].label, facts, lines: [text] };
  };
  const contentOf = () => {
    const shown = dots.map((dot) => ({ ...dot, isDimmed: picked !== undefined && dot.series !== picked }));
    shown.sort((a, b) => Number(b.isDimmed) - Number(a.isDimmed));
    return { x: axis, y: { ...axis, label: 'predicted' }, dots: shown, underlay: drawErrorBand };
  };
  const scatter = new Scatter(`${label}: predicted against measured`, contentOf, describe);

  const summary = html('span', { class: 'note', 'aria-live': 'polite' });
  /** @param {number | undefined} series */
  const pick = (series) => {
    picked = series;
    const shown = rows.filter((row) => series === undefined || row.series === series);
    const close = shown.filter(({ x, y }) => Math.abs(y - x) <= ERROR_BAND * x).length;
    summary.textContent = `${counted(shown.length, 'row')}, ${formatCount(close)} within ±${formatShare(ERROR_BAND)}`;
    toggles.forEach((toggle, index) => toggle.setAttribute('aria-pressed', String(index === series)));
    scatter.surface.invalidate();
  };
  const toggles = groups.map((group, series) => {
    const toggle = button(group.label, () => pick(picked === series ? undefined : series));
    toggle.prepend(markerSwatch(series, false));
    return toggle;
  });
  pick(undefined);

  const unplotted = rows.length - dots.length;
  return html('figure', { class: 'predictions' }, [
    html('figcaption', {}, [html('h3', {}, [label]), summary]),
    scatter.element,
    legend([...toggles.map((toggle) => [toggle]), [fillSwatch({ colour: 'band' }), `±${formatShare(ERROR_BAND)}`]]),
    ...notes(unplotted > 0 ? `A log scale has no place for ${counted(unplotted, 'row')} with a 0.` : undefined),
  ]);
}
