// An HTTP server with planted delays. It prints its port, and then for each delay V8's own stack trace.

const { execSync } = require("child_process");
const { pbkdf2Sync } = require("crypto");
const fs = require("fs");
const http = require("http");
const { Worker, isMainThread, workerData } = require("worker_threads");

const cell = isMainThread ? new Int32Array(new SharedArrayBuffer(8)) : workerData;
const orders = [];
let hash = 0;

function printTrace() {
  const holder = {};
  Error.stackTraceLimit = 100;
  Error.prepareStackTrace = (error, frames) => frames.slice(2);
  Error.captureStackTrace(holder);
  const describe = (frame) => `${frame.getFunctionName()} ${frame.getFileName()} ${frame.getLineNumber()}`;
  fs.writeSync(1, holder.stack.map(describe).join("\t") + "\n");
}

// Returns its argument, so that it can be called on the line of a delay.
function traced(ms) {
  if (ms > 0) printTrace();
  return ms;
}

function confirmPayment(ms) {
  Atomics.wait(cell, 0, 0, traced(ms));
}

function lookUpPrice(ms) {
  Atomics.wait(cell, 1, 0, traced(ms) * 1000);
}

function countTags(ms) {
  for (let step = traced(ms) * 300000 + 3; step > 0; step--) hash = (hash * 31 + step) & 0xffffff;
}

function tidyUp(ms) {
  if (traced(ms) > 0) gc();
}

// Its closures die young, and each collection puts others in their place.
function churn() {
  for (let round = 0; round < 3000; round++) {
    const even = function even() { return Array.from({ length: 300 }, () => ({})); };
    const odd = function odd() { return Array.from({ length: 300 }, () => [round]); };
    round % 2 === 0 ? callEven(even) : callOdd(odd);
  }
}
function callEven(even) { hash += even().length; }
function callOdd(odd) { hash += odd().length; }

function refreshCatalogue() {
  while (Atomics.wait(cell, 0, 0, 200) && Atomics.notify(cell, 1) === 0);
}

function awaitInput() {
  fs.readSync(0, Buffer.alloc(1));
}

function convertImage() {
  execSync("sleep 0.2");
}

function checkPassword() {
  pbkdf2Sync("password", "salt", 300000, 64, "sha512");
}

function loadAddon() {
  process.dlopen({ exports: {} }, "./addon.node");
}

function checkOut(delay, ms) {
  if (delay === 0) confirmPayment(ms);
  if (delay === 1) lookUpPrice(ms);
  if (delay === 2) countTags(ms);
  if (delay === 3) tidyUp(ms);
}

function serve(request, response) {
  if (request.url === "/lock") new Worker(__filename, { workerData: cell });
  if (request.url === "/fill") while (orders.length < 500000) orders.push({ id: [orders.length] });
  if (request.url === "/warm") for (let count = 0; count < 300000; count++) checkOut(count % 4, 0);
  if (request.url === "/churn") churn();
  if (request.url === "/addon") loadAddon();
  if (request.url === "/child") convertImage();
  if (request.url === "/password") checkPassword();
  if (request.url === "/timer") return setTimeout(() => response.end("ok"), 200);
  checkOut(["/sleep", "/lock", "/hog", "/gc"].indexOf(request.url), 200);
  response.end("ok");
}

if (!isMainThread) {
  refreshCatalogue();
  // Its heap must outlast the reading of its last stack.
  Atomics.wait(cell, 0, 0);
} else if (process.argv[2] === "once") {
  awaitInput();
} else {
  const server = http.createServer((request, response) => serve(request, response));
  server.listen(0, "127.0.0.1", () => fs.writeSync(1, server.address().port + "\n"));
}
