"""Sets a study's predictions beside the runs that were then made at its target."""


def compare(models, target, measured):
    for row in models.predict(target).to_frame().itertuples():
        runs = measured.select(callpath=row.callpath, metric=row.metric).to_frame()["value"]
        print(
            f"{row.metric}: predicted {row.value:.3g} ({row.lower:.3g} to {row.upper:.3g}), "
            f"measured {', '.join(f'{run:.3g}' for run in runs)}; "
            f"error {row.value / runs.median() - 1:+.0%}, "
            f"{runs.between(row.lower, row.upper).sum()} of {len(runs)} in the interval"
        )
