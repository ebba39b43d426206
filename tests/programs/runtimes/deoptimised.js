// reload() breaks an assumption of the optimised handle(), which is then on the stack, and waits.
const cell = new Int32Array(new SharedArrayBuffer(4));
const pause = (ms) => Atomics.wait(cell, 0, 0, ms);
const config = { rate: 1 };

function reload() {
  config.rate = 2.5;
  pause(200);
}

function call(step, order) {
  return step(order) + config.rate;
}

function audit(total) {
  return { total, copies: [total, total] };
}

function handle(order, step) {
  return audit(call(step, order));
}

const steps = [(order) => order, (order) => order + 1, (order) => order + 2];
for (let round = 0; round < 8; round++) {
  for (let order = 0; order < 20000; order++) globalThis.latest = handle(order & 255, steps[order % 3]);
  pause(5);
}
handle(1, reload);
// The recorder reads the frames' names after the wait.
pause(200);
