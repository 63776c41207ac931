def test_the_chart_has_the_documented_figures(bench_module):
    chart = bench_module("chart")
    drawn = chart.draw((chart.DOCS / "performance.md").read_text())
    assert ">resnet50<" in drawn
    assert chart.CHART.read_text() == drawn, "run bench/chart.py"
