// Keeps a live page current, and sends an operator's actions.
const notice = document.getElementById("notice");
// fetch refuses an address that holds a user and a password.
const here = location.origin + location.pathname + location.search;

async function refresh() {
  const main = document.querySelector("main[data-live]");
  if (!main || document.hidden) return;
  try {
    const response = await fetch(here);
    if (!response.ok) throw new Error(await response.text());
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    // Only sections that changed are replaced, so that charts are not fetched again.
    [...fresh.children].forEach((section, i) => {
      if (!section.isEqualNode(main.children[i])) main.children[i].replaceWith(section);
    });
    main.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
    if (notice.dataset.stale) notice.textContent = notice.dataset.stale = "";
  } catch (error) {
    notice.textContent = notice.dataset.stale = "This page is out of date: " + error.message;
  }
}

document.addEventListener("click", async ({ target }) => {
  const controls = target.closest(".controls");
  if (!controls || !target.value) return;
  try {
    const body = new URLSearchParams({ job: controls.dataset.job, action: target.value });
    const response = await fetch(new URL("api/v1/control", here), { method: "POST", body });
    notice.textContent = response.ok ? "" : (await response.json()).error;
  } catch (error) {
    notice.textContent = error.message;
  }
  refresh();
});

(async function loop() {
  await new Promise((resolve) => setTimeout(resolve, 2000));
  await refresh();
  loop();
})();
