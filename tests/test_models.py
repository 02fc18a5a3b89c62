import math

import numpy as np
import pytest
from astropy.cosmology import LambdaCDM, w0waCDM
from astropy.cosmology import wCDM as AstropyWCDM
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid, quad

from hicosmo_ic import HicosmoError
from hicosmo_ic.models import CPL, LCDM, Model, wCDM

Z = np.array([2.33, 0.001, 0.5, 0.5, 10.0])


@given(st.floats(0.05, 0.65), st.floats(-0.1, 0.3), st.floats(-2, -0.3), st.floats(-2, 0.3))
def test_distances_match_astropy(matter, curvature, w0, wa):
    shared = 70, matter, 1 - matter - curvature
    pairs = [
        (LCDM(70, Omega_m=matter, Omega_k=curvature), LambdaCDM(*shared)),
        (wCDM(70, Omega_m=matter, Omega_k=curvature, w0=w0), AstropyWCDM(*shared, w0=w0)),
        (CPL(70, Omega_m=matter, Omega_k=curvature, w0=w0, wa=wa), w0waCDM(*shared, w0=w0, wa=wa)),
    ]
    for ours, theirs in pairs:
        assert ours.luminosity_distance(Z) == pytest.approx(
            theirs.luminosity_distance(Z).value, rel=1e-8
        )
        assert ours.angular_diameter_distance(1.0) == pytest.approx(
            theirs.angular_diameter_distance(1.0).value, rel=1e-8
        )
        assert ours.hubble(Z) == pytest.approx(theirs.H(Z).value, rel=1e-12)
        assert ours.distance_modulus(Z) == pytest.approx(theirs.distmod(Z).value, abs=1e-7)


@pytest.mark.filterwarnings("ignore:Conversion of an array")
def test_a_users_model_may_use_self_and_scalar_maths():
    class Coasting(Model):
        def E(self, z, power):
            return (1 + z) ** math.sqrt(power)

    expected = 2997.92458 * quad(lambda z: (1 + z) ** -1.5, 0, 2)[0]
    assert Coasting(100, power=2.25).transverse_comoving_distance(2) == pytest.approx(
        expected, rel=1e-10
    )


def test_wrong_parameters_are_named():
    with pytest.raises(HicosmoError, match="needs the parameter 'wa'"):
        CPL(70, Omega_m=0.3, w0=-1)
    with pytest.raises(HicosmoError, match="no parameter 'w'"):
        LCDM(70, Omega_m=0.3, w=-1)


def test_a_users_model_may_integrate_along_z_and_use_h0():
    class Integrated(Model):
        def E(self, z, H0):
            return 1 + H0 / 100 * cumulative_trapezoid(np.ones_like(z), z, initial=0)

    assert Integrated(100).transverse_comoving_distance(1) == pytest.approx(2997.92458 * np.log(2))


def test_a_model_that_is_not_one_today_or_is_misspelt_is_refused():
    class Hubble(Model):
        def E(self, z):
            return 70 * (1 + z)

    with pytest.raises(HicosmoError, match=r"E\(0\) of Hubble is 70"):
        Hubble(70).hubble(1)
    with pytest.raises(HicosmoError, match="spells 'Omega_K' as 'Omega_k'"):
        LCDM(70, Omega_m=0.3, Omega_K=0.1)
