// The theme, the menus and keeping a page fresh. Every page works without any of it.
"use strict";

const REFRESH_MS = 60_000;
const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const redraw = () => document.dispatchEvent(new Event("redraw"));
const openMenu = () => document.querySelector(".menu[open]");

function switchTheme() {
  const system = systemIsDark.matches ? "dark" : "light";
  const theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Going back to the system's theme means following it from then on.
  root.dataset.theme = theme === system ? "" : theme;
  redraw();
  localStorage.setItem("convlog-theme", root.dataset.theme);
}

// Behind a proxy, only the browser knows the service's address.
function showOrigin() {
  for (const each of document.querySelectorAll("[data-origin]")) each.textContent = location.origin;
}

async function refresh() {
  const main = document.querySelector("main[data-fresh]");
  const inUse = () => openMenu() || main.querySelector(":focus-visible") || `${getSelection()}`;
  if (!main || document.hidden || inUse()) return;
  // If the service is away, the footer's time says how old the page is.
  const response = await fetch(location.href, { headers: { Accept: "text/html" } }).catch(() => null);
  if (!response?.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  // The first record has come, or the session has ended.
  if (fresh.title !== document.title) return location.reload();
  if (inUse()) return;
  for (const chart of main.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
  main.replaceWith(fresh.querySelector("main"));
  showOrigin();
  redraw();
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) switchTheme();
  if (!target.closest(".menu")) openMenu()?.removeAttribute("open");
});
document.addEventListener("keydown", ({ key }) => {
  const menu = key === "Escape" && openMenu();
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});
// Going back restores a page as it was left, with the menu that led away from it.
addEventListener("pagehide", () => openMenu()?.removeAttribute("open"));
document.addEventListener("DOMContentLoaded", showOrigin);
document.addEventListener("visibilitychange", refresh);
systemIsDark.addEventListener("change", redraw);
setInterval(refresh, REFRESH_MS);

// Last, since this throws where a browser forbids storage.
root.dataset.theme = localStorage.getItem("convlog-theme") ?? "";
