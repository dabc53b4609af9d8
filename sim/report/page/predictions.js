// Predicted against measured, on logarithmic axes.

const ERROR_BAND = 0.1;
const GOLDEN_RATIO = 1.6180339887;
const PREDICTION_VIEWS = ['predicted', 'predicted ÷ measured'];

/**
 * @param {Context} context
 * @param {PlotArea} area
 * @param {boolean} showsRatio
 */
function drawErrorBand(context, area, showsRatio) {
  /** @param {number} ratio */
  const lineAt = (ratio) => [area.x.low, area.x.high].map((x) => area.pointAt(x, showsRatio ? ratio : x * ratio));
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
  // Mixed, so that the last group does not cover the others.
  dots.sort((a, b) => ((a.id * GOLDEN_RATIO) % 1) - ((b.id * GOLDEN_RATIO) % 1));
  const values = dots.flatMap(({ x, y }) => [x, y]);
  const axis = axisAround('measured', unit, values, true);
  /** The one group that is picked out. @type {number | undefined} */
  let picked;
  let view = 0;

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
  /** @returns {ScatterContent} */
  const contentOf = () => {
    const showsRatio = view === 1;
    const shown = dots.map((dot) => ({
      ...dot,
      y: showsRatio ? dot.y / dot.x : dot.y,
      isDimmed: picked !== undefined && dot.series !== picked,
    }));
    const y = showsRatio ? axisAround('', 'flag', [1, ...shown.map((dot) => dot.y)], true) : axis;
    return {
      x: axis,
      y: { ...y, label: PREDICTION_VIEWS[view] },
      dots: shown,
      drawGuides: (context, area) => drawErrorBand(context, area, showsRatio),
    };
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

  const views = picker('Up', PREDICTION_VIEWS, view, (index) => {
    view = index;
    scatter.surface.invalidate();
  });
  const unplotted = rows.length - dots.length;
  return html('figure', { class: 'predictions' }, [
    html('figcaption', {}, [html('h3', {}, [label]), summary, controlBar([views])]),
    scatter.element,
    legend([...toggles.map((toggle) => [toggle]), [fillSwatch({ colour: 'band' }), `±${formatShare(ERROR_BAND)}`]]),
    ...notes(unplotted > 0 ? `A log scale has no place for ${counted(unplotted, 'row')} with a 0.` : undefined),
  ]);
}
