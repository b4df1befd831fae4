// A bot in Node.js, which needs nothing from RTS Arena but agent.proto.
// It builds a barracks and a farm, and attacks the nearest enemy with each footman.
//
//   npm ci --prefix examples/node
//   node examples/node/bot.js 50051 &
//   rts match grpc://127.0.0.1:50051 random

import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const PROTO_PATH = fileURLToPath(new URL("../../proto/agent.proto", import.meta.url));
const definition = loader.loadSync(PROTO_PATH, { longs: String, enums: String, defaults: true });
const { Agent } = grpc.loadPackageDefinition(definition).rts_arena.agent.v1;

// Unit kinds, order verbs and an activity, as numbered in agent.proto.
const [PEASANT, BARRACKS, FOOTMAN, FARM, ARCHER] = [1, 4, 5, 6, 7];
const [ATTACK, BUILD] = [2, 3];
const IDLE = 8;
const BUILDING_PENALTY = 100; // Added to a building's distance, to attack mobile units first.

/** Return the slice of an INT32 Array message for `gameIndex`, as rows of numbers. */
function readRows({ shape, data }, gameIndex) {
  const [rowCount, columnCount] = shape.length === 3 ? shape.slice(1) : [1, shape[1]];
  const readCell = (row, column) =>
    data.readInt32LE(4 * ((gameIndex * rowCount + row) * columnCount + column));
  return Array.from({ length: rowCount }, (_, row) =>
    Array.from({ length: columnCount }, (_, column) => readCell(row, column)),
  );
}

/** Return the orders for `gameIndex`. Each order is [verb, unit id, kind or target id, 0]. */
function planOrders(observation, gameIndex) {
  const [[seat]] = readRows(observation.status, gameIndex);
  const units = readRows(observation.units, gameIndex)
    .map(([id, owner, kind, x, y, , activity]) => ({ id, owner, kind, x, y, activity }))
    .filter((unit) => unit.x >= 0);
  const friendlyUnits = units.filter((unit) => unit.owner === seat);
  const enemyUnits = units.filter((unit) => unit.owner !== seat);
  const missingBuilding = [BARRACKS, FARM].find(
    (kind) => !friendlyUnits.some((unit) => unit.kind === kind),
  );

  const orders = [];
  for (const unit of friendlyUnits.filter(({ activity }) => activity === IDLE)) {
    if (unit.kind === PEASANT && missingBuilding) orders.push([BUILD, unit.id, missingBuilding, 0]);
    if (unit.kind === BARRACKS) orders.push([BUILD, unit.id, FOOTMAN, 0]);
    if (unit.kind === FOOTMAN && enemyUnits.length) {
      const getCost = ({ kind, x, y }) =>
        Math.hypot(x - unit.x, y - unit.y) +
        ([PEASANT, FOOTMAN, ARCHER].includes(kind) ? 0 : BUILDING_PENALTY);
      const target = enemyUnits.reduce((best, other) =>
        getCost(other) < getCost(best) ? other : best,
      );
      orders.push([ATTACK, unit.id, target.id, 0]);
    }
  }
  return orders;
}

function handleStream(call) {
  call.on("data", ({ hello, step }) => {
    if (hello) {
      const welcome = {
        observation: "OBSERVATION_UNITS",
        observationVersion: 1,
        actionSet: "ACTION_SET_ORDERS",
        actionSetVersion: 1,
        version: "1",
      };
      call.write({ welcome });
    } else {
      const ordersByGame = step.ids.map((_, gameIndex) => planOrders(step.units, gameIndex));
      const orderCounts = ordersByGame.map((orders) => orders.length);
      call.write({ reply: { orderCounts, orders: ordersByGame.flat(2) } });
    }
  });
  call.on("end", () => call.end());
}

const server = new grpc.Server();
server.addService(Agent.service, { play: handleStream });
const address = `127.0.0.1:${process.argv[2] ?? 50051}`;
server.bindAsync(address, grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`Serving at grpc://127.0.0.1:${port}`);
});
