// How long to wait before trying the server again.

const LONGEST_MS = 4000;

export class Backoff {
  #first;
  #delay;

  constructor(firstMs) {
    this.#first = this.#delay = firstMs;
  }

  reset() {
    this.#delay = this.#first;
  }

  /** In ms. It is spread, or all who lost one server would come to the next at once. */
  next(error) {
    const wait = error?.retryAfter ? error.retryAfter * 1000 : this.#delay;
    this.#delay = Math.min(this.#delay * 2, LONGEST_MS);
    return wait * (1 + Math.random() / 4);
  }
}
