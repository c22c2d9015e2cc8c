// Keeps the page up to date, by fetching it again and swapping in the part that changes.
const SECONDS = 1.5;

async function refresh() {
  const response = await fetch(location.href);
  if (response.status === 401 || response.status === 404) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [shown, fresh] = [document, page].map((each) => each.getElementById("live"));
  // A swap would lose a click that is under way, or text that is being copied.
  const inUse = shown.matches(":active") || !getSelection().isCollapsed;
  if (inUse || shown.innerHTML === fresh.innerHTML) return;
  const focused = document.activeElement.id;
  shown.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function keepRefreshing() {
  if (!document.hidden) {
    const answered = await refresh().then(() => true, () => false);
    document.getElementById("outage").hidden = answered;
  }
  setTimeout(keepRefreshing, 1000 * SECONDS);
}

setTimeout(keepRefreshing, 1000 * SECONDS);
