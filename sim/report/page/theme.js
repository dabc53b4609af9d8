// Light or dark. The colours are the style sheet's, and canvases look them up here.

/** @type {Map<string, string>} */
const themeColours = new Map();

/** @param {string} name A custom property, without its dashes. */
function colour(name) {
  let value = themeColours.get(name);
  if (value === undefined) {
    value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
    // A canvas writes any opaque colour back as #rrggbb.
    const context = contextOf(html('canvas'));
    context.fillStyle = value;
    value = String(context.fillStyle);
    themeColours.set(name, value);
  }
  return value;
}

/**
 * Red, green and blue, from 0 to 255.
 * @param {string} name
 */
function channelsOf(name) {
  return [1, 3, 5].map((at) => parseInt(colour(name).slice(at, at + 2), 16));
}

/**
 * The colour of text that can be read on a fill.
 * @param {number[]} channels
 */
function inkOn([red, green, blue]) {
  return 0.3 * red + 0.59 * green + 0.11 * blue > 118 ? '#0b0f14' : '#ffffff';
}

/** @param {boolean} isDark */
function applyTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  themeColours.clear();
  fillStyles.clear();
  paintAllSurfaces();
}

/** Follows the system until it is pressed. Paper is always light. */
function themeToggle() {
  const system = matchMedia('(prefers-color-scheme: dark)');
  let isDark = false;
  /** @param {boolean} dark */
  const choose = (dark) => {
    isDark = dark;
    toggle.textContent = dark ? 'Light theme' : 'Dark theme';
    applyTheme(dark);
  };
  const follow = () => choose(system.matches);
  const toggle = button('', () => {
    system.removeEventListener('change', follow);
    choose(!isDark);
  });
  system.addEventListener('change', follow);
  addEventListener('beforeprint', () => applyTheme(false));
  addEventListener('afterprint', () => applyTheme(isDark));
  follow();
  return toggle;
}
