def filling(number, flags="np.isnan(values)"):
    return f"return np.hstack([np.where(np.isnan(values), {number}, values), {flags}])"


def predicting(rows="known_x", back="z * np.std(known_mass) + np.mean(known_mass)"):
    return (
        f"z = net(Tensor((new_x - {rows}.mean(0)) / {rows}.std(0), ms.float32)).asnumpy()\n"
        f"return {back}"
    )


IN_PLACE = "holes = np.isnan(values)\nvalues[holes] = np.nanmean(known)\n"
CHOICE = "chosen = rng.choice(sorted(set(birds)), len(set(birds)) // 4, replace=False)\n"
SKIP = ["fit-playground", "leak-playground"]
QUICKER = {"\nSTEPS = 400": "\nSTEPS = 2"}
ATTEMPTS = {
    "fill-and-flag": [
        ("values = values.copy()\n" + IN_PLACE + "return np.c_[values, holes]", "right", ""),
        (IN_PLACE + "return np.c_[values, holes]", "wrong", "wrote into an argument"),
        (filling("np.nanmean(values)"), "wrong", "mean of `values`"),
        (filling("known.mean()"), "wrong", "still `nan`"),
        (filling("0"), "wrong", "filled in 0"),
        (filling("np.nanmean(known)", "values == np.nan"), "wrong", "No hole is flagged"),
    ],
    "predict-in-grams": [
        (predicting(back="Tensor(Scale(known_mass).undo(z))"), "right", ""),
        (predicting("new_x"), "wrong", "their own mean"),
        (predicting(back="z + known_mass.mean()"), "wrong", "count standard deviations"),
        (predicting(back="(z + known_mass.mean()) * known_mass.std()"), "wrong", "reverse order"),
    ],
    "split-by-bird": [
        (CHOICE + "return [bird in chosen for bird in birds]", "right", ""),
        (CHOICE + "return chosen", "wrong", "for each row"),
        (CHOICE + "return ~np.isin(birds, chosen)", "wrong", "the training set"),
        ("return rng.random(len(birds)) < 0.25", "wrong", "both sides"),
        ("return np.isin(birds, np.unique(birds)[:10])", "wrong", "always choose the same"),
    ],
}
