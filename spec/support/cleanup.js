// Undoes what a spec set up, newest first. Every helper here registers itself.
//
//   onCleanup(() => server.close());
//
// What a test or `beforeEach` registers runs after that test; what `before` registers, at the end
// of the run. A script outside mocha calls `cleanUpAll()` itself.

const forRun = [];
let forTest;

export function onCleanup(undo) {
  (forTest ?? forRun).push(undo);
}

export function beginTest() {
  forTest ??= [];
}

export async function cleanUpTest() {
  const stack = forTest ?? [];
  forTest = undefined;
  await unwind(stack);
}

export async function cleanUpAll() {
  await cleanUpTest().finally(() => unwind(forRun));
}

async function unwind(stack) {
  const errors = [];
  while (stack.length > 0) {
    try {
      await stack.pop()();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}
