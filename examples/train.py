"""Trains a small classifier whose normalisation and loss run on a Tenfold server."""

import tenfold
import torch
from tenfold.torch import remote


class LayerNorm(torch.nn.Module):
    def __init__(self, client: tenfold.Client) -> None:
        super().__init__()
        self.client = client

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        var, mean = remote(x, self.client).var_mean(dim=-1, keepdim=True, correction=0)
        return (x - mean) / (var + 1e-5).sqrt()


def spirals(count: int, classes: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.arange(count) % classes
    radius = 0.1 + torch.rand(count)
    angle = 2 * torch.pi * labels / classes + 4 * radius + 0.15 * torch.randn(count)
    return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1), labels


def main() -> list[float]:
    torch.manual_seed(0)
    points, labels = spirals(600, classes=3)
    losses = []
    with tenfold.local() as client:
        model = torch.nn.Sequential(
            torch.nn.Linear(2, 64), LayerNorm(client), torch.nn.ReLU(), torch.nn.Linear(64, 3)
        )
        optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
        for step in range(101):
            logits = model(points)
            chosen = logits.gather(1, labels[:, None])[:, 0]
            loss = remote(remote(logits, client).logsumexp(dim=1) - chosen, client).mean()
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            losses.append(loss.item())
            if step % 20 == 0:
                right = (logits.argmax(dim=1) == labels).float().mean()
                print(f"step {step:3}: loss {losses[-1]:.3f}, {right:.0%} right")
    return losses


if __name__ == "__main__":
    main()
