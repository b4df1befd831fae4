"""Reduces the `planes` observation to a few map layers and a local view of the selected unit.

The local view makes what is learned on one tile apply to every other. Its border cells sum all
tiles beyond them, weighted down by distance, so they show the direction of a distant enemy.
"""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.layouts import FULL_SCALE, Plane

VIEW_RADIUS = 3
VIEW_SIDE = 2 * VIEW_RADIUS + 1

_LAYER_PLANES = (
    (Plane.BLOCKED, Plane.LAVA),
    (Plane.LUMBER, Plane.GOLD, Plane.STONE),
    (Plane.MY_PEASANT, Plane.MY_FOOTMAN, Plane.MY_ARCHER),
    (Plane.MY_TOWN_HALL, Plane.MY_BARRACKS, Plane.MY_FARM),
    (Plane.THEIR_PEASANT, Plane.THEIR_FOOTMAN, Plane.THEIR_ARCHER),
    (Plane.THEIR_TOWN_HALL, Plane.THEIR_BARRACKS),
    (Plane.THEIR_FARM,),
)
"""The planes that each map layer combines."""
_OBSTACLE_LAYER = 0


def _build_projections(axis_length: int) -> NDArray[np.float32]:
    """Return the weight of each tile in each cell of the local view, along one axis.

    The shape is [center, tile, cell] = [axis_length + 1, axis_length, VIEW_SIDE]. The extra center
    has zero weights, for a seat with no selected unit.
    """
    projections = np.zeros((axis_length + 1, axis_length, VIEW_SIDE), np.float32)
    centers, tiles = np.indices((axis_length, axis_length))
    offsets = tiles - centers
    cells = offsets.clip(-VIEW_RADIUS, VIEW_RADIUS) + VIEW_RADIUS
    projections[centers, tiles, cells] = VIEW_RADIUS / abs(offsets).clip(VIEW_RADIUS)
    return projections


class PlaneFeatureExtractor:
    """Extracts features from maps of up to `height` by `width` tiles."""

    def __init__(self, height: int, width: int) -> None:
        self._height, self._width = height, width
        self._row_projections = _build_projections(height)
        self._column_projections = _build_projections(width)
        self.feature_count = len(_LAYER_PLANES) * (height * width + VIEW_SIDE**2)

    def extract_features(
        self, planes: NDArray[np.uint8]
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Return the map layers and the local view for `planes` [batch, planes, height, width].

        The layers are [batch, layers, height, width], padded with obstacles to this extractor's
        size. The view is [batch, layers * VIEW_SIDE, VIEW_SIDE].
        """
        batch_size, _, height, width = planes.shape
        layers = np.zeros((len(_LAYER_PLANES), batch_size, self._height, self._width), np.uint8)
        layers[_OBSTACLE_LAYER, :, height:] = layers[_OBSTACLE_LAYER, :, :, width:] = FULL_SCALE
        for layer, layer_planes in zip(layers[:, :, :height, :width], _LAYER_PLANES, strict=True):
            for plane in layer_planes:
                layer |= planes[:, plane]
        map_layers = np.ascontiguousarray(layers.swapaxes(0, 1))

        # The action applies ten ticks later, so center the view on the unit's next tile.
        heading = planes[:, Plane.HEADING].reshape(batch_size, -1)
        center_y, center_x = np.divmod(heading.argmax(axis=1), width)
        center_y[~heading.any(axis=1)] = self._height
        rows = map_layers.astype(np.float32).reshape(batch_size, -1, self._width)
        projected_rows = rows @ self._column_projections[center_x]
        columns = projected_rows.reshape(batch_size, -1, self._height, VIEW_SIDE).swapaxes(2, 3)
        view = columns.reshape(batch_size, -1, self._height) @ self._row_projections[center_y]
        return map_layers, np.minimum(view + 0.5, FULL_SCALE).astype(np.uint8)
