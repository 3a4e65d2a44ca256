"""A run's record tells its estimators apart."""

from labshift.models import ElasticNet, Lasso, Ridge
from labshift.storage.run_record import described, identified


def test_estimators_with_the_same_options_have_different_identities():
    assert identified(Lasso()) != identified(Ridge())
    assert identified(ElasticNet(l1_ratio=0.2)) != identified(ElasticNet(l1_ratio=0.8))


def test_an_estimator_is_described_by_its_class_and_every_option():
    assert described(ElasticNet()) == {"class": "ElasticNet", **ElasticNet().get_params()}
