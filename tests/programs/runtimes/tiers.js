// Waits once in code that the compiler of the first argument has made, and prints V8's own stack trace there.
// With "deoptimised", that code is thrown away while it is on the stack. It needs --allow-natives-syntax.
const [tier, state] = process.argv.slice(2);
const cell = new Int32Array(new SharedArrayBuffer(4));
const pause = (ms) => Atomics.wait(cell, 0, 0, ms);

function awaitStock(isLast) {
  if (!isLast) return;
  if (state === "deoptimised") %DeoptimizeFunction(handle);
  Error.prepareStackTrace = (_, sites) => sites.map((site) => [site.getFunctionName(), site.getLineNumber()]);
  console.log(JSON.stringify(new Error().stack.slice(1, 4)));
  pause(200);
}

function reserve(isLast) {
  awaitStock(false);
  awaitStock(isLast);
  awaitStock(false);
}

function checkOut(isLast) {
  let total = cell[0] + 70000; // So large a number makes the bytecode wide.
  reserve(isLast);
  total += 300;
  return total;
}

function handle(isLast) {
  checkOut(false);
  const total = checkOut(isLast);
  return total + checkOut(false);
}

%NeverOptimizeFunction(awaitStock);
for (const each of [handle, checkOut, reserve]) {
  if (tier === "sparkplug") %CompileBaseline(each);
  else %PrepareFunctionForOptimization(each);
}
for (let round = 0; round < 5; round++) handle(false);
if (tier === "maglev") eval("%OptimizeMaglevOnNextCall(handle)");
if (tier === "turbofan") %OptimizeFunctionOnNextCall(handle);
handle(false);
handle(true);
// The recorder reads the frames after the wait, so the program must outlast that.
(function awaitInput() {
  require("fs").readSync(0, Buffer.alloc(1));
})();
