from dataclasses import replace

import numpy as np

from planargs.depth.sparse import sparse_depths


def relative_errors(scene, truth):
    errors = []
    for view, points in zip(scene.views, sparse_depths(scene), strict=True):
        x, y = (points.places * (view.camera.width, view.camera.height)).astype(int).T
        errors.append(np.abs(truth.view(view.camera).distance[y, x] / points.depth - 1))
    return np.concatenate(errors)


def test_points_lie_on_the_surface_that_each_view_shows(whole_room):
    scene = replace(whole_room.scene, views=whole_room.scene.views[:15])
    errors = relative_errors(scene, whole_room.truth)
    assert len(errors) > 400
    assert np.mean(errors < 0.05) > 0.85


def test_the_scenes_points_serve_where_nothing_matches_but_not_the_hidden_ones(whole_room):
    views = [replace(v, image=np.zeros_like(v.image)) for v in whole_room.scene.views[::4]]
    grids = [view.camera.resized(16, 12) for view in views]
    seen = np.vstack([g.unproject(whole_room.truth.view(g).distance).reshape(-1, 3) for g in grids])
    next_room = 2 * seen[::5] - views[0].camera.centre
    scene = replace(whole_room.scene, views=views, points=np.vstack([seen, next_room]))
    errors = relative_errors(scene, whole_room.truth)
    assert len(errors) > len(seen)
    assert np.mean(errors < 0.05) > 0.88
