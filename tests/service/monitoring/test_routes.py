import pytest


@pytest.mark.parametrize("route", ["/models/{name}/predict", "/v2/models/{name}/infer"])
def test_a_prediction_is_counted_under_its_own_route(server, route):
    status = server.client.post(route.format(name="penguins"), json={}).status_code
    assert server.metric("requests_total", route=route, status=str(status)) >= 1
