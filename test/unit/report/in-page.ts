/** Measurements that run in the browser. */

/** The texts and signs with a contrast below 4.5, and the page's own luminance. */
export function faintTexts() {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const color of layers) {
      canvas.fillStyle = color;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (one) => (one ? [...behind(one.parentElement), getComputedStyle(one).backgroundColor] : []);
  const worded = [...document.querySelectorAll("body :not(script, noscript)")].filter((one) =>
    [...one.childNodes].some((child) => child.nodeValue?.trim()),
  );
  const contrast = (one) =>
    Math.exp(Math.abs(Math.log(luminance(getComputedStyle(one).color) / luminance(...behind(one)))));
  const faint = worded.filter((one) => contrast(one) < 4.5).map((one) => one.outerHTML);
  return { faint, backdrop: luminance(...behind(document.body)) };
}

/** What is cut off, sticks out of its card or the window, or breaks inside a word. A graph may scroll. */
export function layoutFaults() {
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (texts.nextNode()) {
    const [text, holder] = [texts.currentNode, texts.currentNode.parentElement];
    if (!holder.checkVisibility()) continue;
    if (holder.closest(".name")?.scrollWidth > holder.closest(".name")?.clientWidth) faults.push(`cut: ${text.data}`);
    if (holder.closest(".lineage")) continue;
    const { right } = (holder.closest("section, nav") ?? document.body).getBoundingClientRect();
    for (const { 0: word, index } of text.data.matchAll(/\w+/g)) {
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (range.getClientRects().length > 1) faults.push(`broken: ${word}`);
      if (range.getBoundingClientRect().right > right) faults.push(`outside: ${word}`);
    }
  }
  return faults;
}

/** Whether all of an element can be seen without scrolling the page or its graph. */
export function isInView(element) {
  const box = element.getBoundingClientRect();
  const frames = [new DOMRect(0, 0, innerWidth, innerHeight), element.closest(".lineage")?.getBoundingClientRect()];
  const holds = (frame) =>
    box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
  return box.width > 0 && frames.filter(Boolean).every(holds);
}
