def scrape(server):
    """Each series as it is written, with its value."""
    response = server.http.get("/metrics")
    assert response.status_code == 200, response.text
    samples = (line.rpartition(" ") for line in response.text.splitlines() if line[0] != "#")
    return {series: float(value) for series, _, value in samples}
