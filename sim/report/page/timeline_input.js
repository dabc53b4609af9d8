// A timeline's mouse, touch and keys. The plain wheel and vertical swipes are left to scroll the page.

const ZOOM_STEP = 2;
const PAN_STEP = 0.2;
/** A pointer that moves less between press and release has clicked. */
const CLICK_SLACK = 4;
const TIMELINE_HELP =
  'Zoom with Ctrl or ⌘ and the wheel, a pinch or a double click. Drag to pan, and click to pin. ' +
  'Keys: + − zoom, ← → pan, 0 whole step, 1 one layer, N P next and previous slice.';

/** @param {Timeline} timeline */
function listenToWheel(timeline) {
  const { surface, view } = timeline;
  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      // A pinch on a touchpad comes as many small turns, and a mouse's notch as one large one.
      view.zoom(Math.exp(-clamp(event.deltaY * pixels, -40, 40) / 100), timeline.shareAt(surface.pointOf(event).x));
    } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
      view.pan((sideways * pixels) / timeline.plotWidth());
    } else {
      return;
    }
    event.preventDefault();
  };
  surface.canvas.addEventListener('wheel', onWheel, { passive: false });
}

/** @param {Timeline} timeline */
function listenToPointers(timeline) {
  const { surface, view, scroller } = timeline;
  const { canvas } = surface;
  /** @type {Map<number, Point>} */
  const pressed = new Map();
  let travelled = 0;

  canvas.addEventListener('pointerdown', (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, surface.pointOf(event));
    travelled = 0;
  });
  canvas.addEventListener('pointermove', (event) => {
    const from = pressed.get(event.pointerId);
    if (!from) return;
    const to = surface.pointOf(event);
    const other = [...pressed.values()].find((point) => point !== from);
    pressed.set(event.pointerId, to);
    travelled += Math.hypot(to.x - from.x, to.y - from.y);
    if (other) {
      const [before, after] = [from, to].map(({ x }) => Math.max(Math.abs(x - other.x), 20));
      view.zoom(after / before, timeline.shareAt(other.x));
    } else {
      view.pan((from.x - to.x) / timeline.plotWidth());
      scroller.scrollTop += from.y - to.y;
    }
  });
  canvas.addEventListener('lostpointercapture', (event) => pressed.delete(event.pointerId));
  canvas.addEventListener('click', (event) => {
    if (travelled < CLICK_SLACK) timeline.pin(timeline.sliceAt(surface.pointOf(event)));
  });
  canvas.addEventListener('dblclick', (event) =>
    view.zoom(event.shiftKey ? ZOOM_STEP ** -2 : ZOOM_STEP ** 2, timeline.shareAt(surface.pointOf(event).x)),
  );
}

/** @param {Timeline} timeline */
function listenToKeys(timeline) {
  const { view } = timeline;
  /** @type {[string[], () => void][]} */
  const actions = [
    [['+', '=', 'w'], () => view.zoom(ZOOM_STEP)],
    [['-', 's'], () => view.zoom(1 / ZOOM_STEP)],
    [['arrowleft', 'a'], () => view.pan(-PAN_STEP)],
    [['arrowright', 'd'], () => view.pan(PAN_STEP)],
    [['0'], () => view.showWhole()],
    [['1'], () => view.showLayer()],
    [['p'], () => timeline.pinNeighbour(-1)],
    [['n'], () => timeline.pinNeighbour(1)],
    [['escape'], () => timeline.pin(undefined)],
  ];
  timeline.scroller.addEventListener('keydown', (event) => {
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action[1]();
  });
}
