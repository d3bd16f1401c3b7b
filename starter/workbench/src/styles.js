// The element's style sheets, loaded before it is defined, so that it is never seen without them.

export const styles = await Promise.all(
  ["base", "workbench", "start", "task"].map(async (name) => {
    const response = await fetch(new URL(`styles/${name}.css`, import.meta.url));
    return new CSSStyleSheet().replace(await response.text());
  }),
);
