// Repeats a call for as long as its problem can pass by itself.

const PASSING = ["unreachable", "overloaded", "not_ready", "out_of_memory"];

/** Tells `onProblem` why it waits. `passing` lists the codes that are worth waiting for. */
export async function retrying(call, signal, onProblem, passing = PASSING) {
  while (true) {
    try {
      return await call();
    } catch (error) {
      signal.throwIfAborted();
      if (!passing.includes(error.code)) throw error;
      onProblem(error);
      await pause(1000 * error.retryAfterSeconds, signal);
    }
  }
}

export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}

export const whileRetrying = (problem) => `${problem.message} The page will try again by itself.`;

/** A function that starts `task` with a signal, and aborts the one that it started before. */
export function latestOnly(task) {
  let running = new AbortController();
  return async (...values) => {
    running.abort();
    const { signal } = (running = new AbortController());
    try {
      await task(signal, ...values);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  };
}
