// Sees what a page draws, so that tests can point at what a reader would.

/** Runs in the page before its own script. */
export function spyOnCanvases() {
  const prototype = CanvasRenderingContext2D.prototype;
  window.canvasCalls = 0;
  for (const [name, { value: original }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    if (typeof original !== 'function' || name === 'constructor' || name === 'getTransform') continue;
    prototype[name] = function (...args) {
      window.canvasCalls++;
      if (name === 'clearRect') this.canvas.texts = [];
      if (name === 'fillText') {
        const { x, y } = this.getTransform().transformPoint({ x: args[1], y: args[2] });
        this.canvas.texts?.push({ text: args[0], x: x / devicePixelRatio, y: y / devicePixelRatio });
      }
      return original.apply(this, args);
    };
  }
}

/** The texts on a canvas, each with its place there. */
export function drawnTexts(canvas) {
  return canvas.evaluate((node) => node.texts);
}

export async function placeOfText(canvas, text) {
  const texts = await drawnTexts(canvas);
  const found = texts.find((drawn) => drawn.text === text);
  if (!found) throw new Error(`"${text}" is not among ${JSON.stringify(texts.map((drawn) => drawn.text))}`);
  return { x: found.x, y: found.y };
}

/** From 0 to 1. */
export function opacityAt(canvas, position) {
  return canvas.evaluate((node, { x, y }) => {
    const pixel = node.getContext('2d').getImageData(x * devicePixelRatio, y * devicePixelRatio, 1, 1);
    return pixel.data[3] / 255;
  }, position);
}
