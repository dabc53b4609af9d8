// A sweep's rows on two of its columns. The front is joined only on the columns that it was found for.

class SweepPlot {
  /**
   * @param {SweepFigure} figure
   * @param {{ x: number, y: number }} frontAxes
   * @param {Set<number>} front
   */
  constructor(figure, frontAxes, front) {
    this.figure = figure;
    this.frontAxes = frontAxes;
    this.front = front;
    this.axes = { ...frontAxes };
    /** The rows that the table's filter keeps. @type {Set<number> | undefined} */
    this.kept = undefined;

    const { columns, rows } = figure;
    const all = indices(columns.length);
    const numeric = all.filter((column) => rows.some((row) => typeof row[column] === 'number'));
    const groupable = all.filter((column) => {
      const count = columns[column].unit === 'flag' ? this.valuesOf(column).length : 0;
      return count > 1 && count <= MARKER_SHAPES.length;
    });
    /** The column whose values have a marker each. @type {number | undefined} */
    this.grouping = groupable[0];

    /** @type {Scatter} */
    this.scatter = new Scatter(
      'The rows of the sweep, and their Pareto front',
      () => this.content(),
      (row) => this.details(row),
    );
    this.key = html('div');
    /** @param {number[]} choices */
    const labelsOf = (choices) => choices.map((column) => columns[column].label);
    /** @type {(label: string, axis: 'x' | 'y') => HTMLElement} */
    const axisPicker = (label, axis) =>
      picker(label, labelsOf(numeric), numeric.indexOf(frontAxes[axis]), (index) => {
        this.axes[axis] = numeric[index];
        this.refresh();
      });
    const groupPicker = picker('Markers', [...labelsOf(groupable), 'all alike'], 0, (index) => {
      this.grouping = groupable[index];
      this.refresh();
    });
    const controls = [axisPicker('Across', 'x'), axisPicker('Up', 'y'), ...(groupable.length > 0 ? [groupPicker] : [])];
    this.element = html('figure', {}, [controlBar(controls), this.scatter.element, this.key]);
    this.refresh();
  }

  /** @param {number | undefined} column */
  valuesOf(column) {
    return column === undefined ? [] : [...new Set(this.figure.rows.map((row) => row[column]))];
  }

  isOnFrontAxes() {
    const { axes, frontAxes } = this;
    return (axes.x === frontAxes.x && axes.y === frontAxes.y) || (axes.x === frontAxes.y && axes.y === frontAxes.x);
  }

  /** @param {number[]} rows */
  keepOnly(rows) {
    this.kept = new Set(rows);
    this.scatter.surface.invalidate();
  }

  refresh() {
    const { columns } = this.figure;
    const { grouping, frontAxes } = this;
    const groups = this.valuesOf(grouping).map((value, series) => {
      const column = columns[grouping ?? 0];
      return [markerSwatch(series, false), `${column.label} ${sweepCellText(value, column)}`];
    });
    const front = `solid: on the Pareto front of ${columns[frontAxes.x].label} and ${columns[frontAxes.y].label}`;
    const line = this.isOnFrontAxes() ? [lineSwatch('muted', 1)] : [];
    this.key.replaceChildren(legend([...groups, [...line, markerSwatch(0, true), front]]));
    this.scatter.surface.invalidate();
  }

  /** @returns {ScatterContent} */
  content() {
    const { figure, axes, grouping, kept } = this;
    const groups = this.valuesOf(grouping);
    const dots = figure.rows.flatMap((row, id) => {
      const [x, y] = [row[axes.x], row[axes.y]];
      if (typeof x !== 'number' || typeof y !== 'number') return [];
      const series = grouping === undefined ? 0 : groups.indexOf(row[grouping]);
      return [{ id, x, y, series, isSolid: this.front.has(id), isDimmed: kept !== undefined && !kept.has(id) }];
    });
    dots.sort((a, b) => Number(b.isDimmed) - Number(a.isDimmed) || Number(a.isSolid) - Number(b.isSolid));
    /** @param {'x' | 'y'} axis */
    const axisOf = (axis) => {
      const { label, unit } = figure.columns[axes[axis]];
      const values = dots.map((dot) => dot[axis]);
      return axisAround(label, unit, values);
    };
    /** @type {ScatterContent['underlay']} */
    const underlay = (context, area) => {
      if (!this.isOnFrontAxes()) return;
      const rows = figure.front.map((id) => figure.rows[id]);
      const points = rows.map((row) => area.pointAt(Number(row[axes.x]), Number(row[axes.y])));
      drawLine(context, points, 'muted');
    };
    return { x: axisOf('x'), y: axisOf('y'), dots, underlay };
  }

  /**
   * @param {number} id
   * @returns {Details}
   */
  details(id) {
    const { columns, rows } = this.figure;
    const facts = columns.map((column, index) => [column.label, sweepCellText(rows[id][index], column)]);
    return { title: this.front.has(id) ? 'On the front' : 'Not on the front', facts: facts.filter(([, text]) => text) };
  }
}
