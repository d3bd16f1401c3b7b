// The element's style sheets, loaded before it is defined, so that it is never seen without them.

/** @param {string} name its path with no ending */
export async function sheet(name) {
  const response = await fetch(new URL(`${name}.css`, import.meta.url));
  return new CSSStyleSheet().replace(await response.text());
}

export const styles = await Promise.all(
  ["base", "workbench", "start", "task", "file"].map((name) => sheet(`styles/${name}`)),
);
