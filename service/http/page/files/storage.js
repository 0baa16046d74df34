// What outlasts a reload: kept for this tab only. A browser that blocks storage throws, and then nothing does.

export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`glasswood:${name}`));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    sessionStorage.setItem(`glasswood:${name}`, JSON.stringify(value));
  } catch {
    // as above
  }
}
