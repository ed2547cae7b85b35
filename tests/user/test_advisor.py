import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler

import expect_recourse as er
from expect_recourse.user.models import exact, lender

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "pay": RANDOM.integers(20, 120, 600) * 50,
        "hours": RANDOM.integers(10, 50, 600),
        "age": RANDOM.integers(20, 70, 600),
        "home": RANDOM.choice(["rent", "own", "family"], 600),
    }
)
POINTS = TABLE["pay"] + 60 * TABLE["hours"] + 500 * (TABLE["home"] == "own")
REPAID = (POINTS + RANDOM.normal(0, 400, 600) > 5600).astype(int)
RULES = {"pay": {"direction": "up", "step": 50, "noise": 150}, "hours": {"max": 45}, "home": {}}
FEATURES = er.Features.from_data(TABLE, RULES)


def fitted(kind):
    bins = KBinsDiscretizer(5, encode="onehot-dense", strategy="uniform")
    steps = make_column_transformer(
        (bins if kind == "scorecard" else StandardScaler(), ["pay", "hours", "age"]),
        (OneHotEncoder(sparse_output=False), ["home"]),
    )
    last = {
        "network": MLPClassifier((8, 8), solver="lbfgs", max_iter=30, random_state=0),
        "trees": HistGradientBoostingClassifier(max_iter=15),
    }
    return make_pipeline(steps, last.get(kind, LogisticRegression())).fit(TABLE, REPAID)


def refused(model, count=5):
    return TABLE[model.predict(TABLE) == 0].head(count)


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours.targets, theirs.targets)
    pd.testing.assert_frame_equal(ours.summary, theirs.summary)
    assert ours.reading == theirs.reading


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["linear", "network", "trees", "scorecard"])
def test_it_gives_the_plans_of_advise_from_any_thread_without_reading_again(kind, monkeypatch):
    model = fitted(kind)
    people = refused(model)
    singles = [people.iloc[[row]] for row in range(len(people))]
    expected = [er.advise(model, one, FEATURES, 0.2) for one in singles]
    advisor = er.Advisor(model, FEATURES, 0.2)
    for module, name in ((lender, "read"), (exact, "tabulated"), (exact, "with_ties_settled")):
        monkeypatch.setattr(module, name, lambda *_, name=name: pytest.fail(name))
    with ThreadPoolExecutor(4) as pool:
        for ours, theirs in zip(pool.map(advisor, 2 * singles), 2 * expected, strict=True):
            assert_same(ours, theirs)
    assert any(advice.summary["status"].item() == "found" for advice in expected)


def test_it_takes_a_dict_a_series_or_a_table():
    model = fitted("linear")
    people, advisor = refused(model), er.Advisor(model, FEATURES)
    words = advisor(people).words
    assert advisor(people.iloc[1]).words.equals(words.iloc[[1]])
    assert advisor(people.iloc[1].to_dict()).words.item() == words.iloc[1]


@pytest.mark.parametrize("kind", ["trees", "scorecard"])
@pytest.mark.parametrize("cells", [{"pay": -4000.5}, {"pay": np.nan}, {"home": "boat"}])
def test_an_unusual_applicant_changes_nothing_for_the_next(kind, cells):
    model = fitted(kind)
    usual, advisor = refused(model, 1), er.Advisor(model, FEATURES)
    for person in (usual.assign(**cells), usual):
        assert_same(advisor(person), er.advise(model, person, FEATURES))


def test_each_applicant_has_their_own_cut_off_and_budget():
    model = make_pipeline(fitted("linear")[0], LinearRegression()).fit(TABLE, POINTS)
    settings = {"approve": ("bar", None), "budget": "means"}
    advisor = er.Advisor(model, FEATURES, **settings)
    for bar, means in ((6000, 9), (7000, 9), (7000, 0.1)):
        person = TABLE[POINTS < 5000].head(1).assign(bar=bar, means=means)
        assert_same(advisor(person), er.advise(model, person, FEATURES, **settings))


def test_refits_may_be_an_iterator_and_rules_may_lack_reference_data():
    model = fitted("linear")
    refits, people = er.retrain(model, TABLE, REPAID, 4, jobs=1), refused(model, 2)
    rules = er.Features.from_data(None, {"pay": {"range": [1000, 9000], "scale": 1000}})
    advisor = er.Advisor(model, rules, retrained=iter(refits))
    for person in (people[:1], people[1:]):
        assert_same(advisor(person), er.advise(model, person, rules, retrained=refits))


def test_the_model_gets_one_call_at_a_time():
    inside, overlaps = threading.Lock(), []

    def model(table):
        if not inside.acquire(blocking=False):
            overlaps.append(1)
        else:
            time.sleep(0.001)
            inside.release()
        return expit((table["pay"] + 60 * table["hours"] - 5600) / 300)

    advisor = er.Advisor(model, FEATURES)
    with ThreadPoolExecutor(3) as pool:
        words = list(pool.map(lambda row: advisor(TABLE[POINTS < 4500].iloc[row]).words, range(3)))
    assert not overlaps and all("works at least" in own.item() for own in words)


def test_a_model_that_was_fitted_again_in_place_is_not_advised_on_its_old_form():
    model = fitted("linear")
    advisor = er.Advisor(model, FEATURES)
    model.fit(TABLE, (POINTS > 6500).astype(int))
    assert_same(advisor(refused(model)), er.advise(model, refused(model), FEATURES))


def test_wrong_settings_are_refused_when_it_is_made():
    model = fitted("linear")
    with pytest.raises(ValueError, match="no class 'yes'"):
        er.Advisor(model, FEATURES, favourable="yes")
    with pytest.raises(ValueError, match="whose these values are"):
        er.Advisor(model, FEATURES, threshold=[0.5, 0.6])
    with pytest.raises(TypeError, match="must be a Features"):
        er.Advisor(model, RULES)


PAY_ALONE = er.Features.from_data(None, {"pay": {"range": [1000, 9000], "step": 50}})


def test_without_reference_data_a_dict_does_not_set_the_order_of_an_arrays_columns():
    table = TABLE[["pay", "hours"]]
    advisor = er.Advisor(LogisticRegression().fit(table.to_numpy(), REPAID), PAY_ALONE)
    assert advisor(table[POINTS < 5000].head(1)).summary["status"].item() == "found"
    with pytest.raises(ValueError, match="a dict does not settle their order"):
        advisor({"hours": 20, "pay": 2000})


def test_without_reference_data_a_code_as_text_is_the_models_level():
    table = TABLE[["pay"]].assign(band=TABLE["hours"] // 10)
    coding = OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((coding, ["band"]), remainder=StandardScaler())
    advisor = er.Advisor(make_pipeline(steps, LogisticRegression()).fit(table, REPAID), PAY_ALONE)
    number, text, unseen = (advisor({"pay": 2000, "band": b}).words.item() for b in (4, "4", 9))
    assert number == text != unseen


def test_without_reference_data_none_is_an_empty_cell():
    table, person = TABLE[["pay", "hours"]], {"pay": 2000, "hours": None}
    trees = HistGradientBoostingClassifier(max_iter=15).fit(table, REPAID)
    advice = er.advise(trees, person, PAY_ALONE)
    assert advice.words.equals(er.advise(trees, person | {"hours": np.nan}, PAY_ALONE).words)
    with pytest.raises(ValueError, match="hours is empty"):
        er.advise(LogisticRegression().fit(table, REPAID), person, PAY_ALONE)
